-- Asks the engines what became of jobs, starts and messages whose fate no reply has told.

create or replace function lockstep.follow_job(p_engine text, p_job_id text)
returns void language sql
as $$
    insert into lockstep.follow_ups (kind, origin, subject) values ('job', $1, $2)
    on conflict do nothing
$$;

-- The longer nothing has come of it, the less often the engine is asked.
create or replace function lockstep.put_off(p_kind text, p_origin text, p_subject text)
returns void language sql
as $$
    update lockstep.follow_ups set due_at = now() + least((now() - since) / 10, '1 hour')
    where kind = $1 and origin = $2 and subject = $3
$$;

-- A job in this state will not come again.
create or replace function lockstep.job_is_over(p_answer text)
returns boolean language sql immutable
as $$ select coalesce($1 in ('accepted', 'cancelled', 'unknown'), false) $$;

-- Whether a job that was dispatched or deferred has yet to take an answer.
create or replace function lockstep.is_unapplied(d lockstep.deferrals)
returns boolean language sql stable
as $$
    select d.job_id is not null and not exists (
        select from lockstep.job_records r
        where r.job_id = d.job_id and r.engine = d.engine and r.outcome <> 'defer')
$$;

-- "p_fate" is NULL for a job that the engine does not show. That counts only if the engine shows
-- anything at all, and has had the time.
create or replace function lockstep.store_fate(p_task jsonb, p_job_id text, p_fate text)
returns void language plpgsql
as $$
declare
    v_engine text := p_task->>'engine';
    v_before timestamptz := case when p_fate is not null then 'infinity'
        when p_task ? 'newest' then now() - greatest(lockstep.span(p_task, 'grace'),
            case when (p_task->>'lags')::boolean then interval '1 hour' end) end;
begin
    perform lockstep.put_off('job', v_engine, p_job_id), lockstep.stamp_record(v_engine, p_job_id);
    if p_fate = 'open' then
        return;
    end if;
    -- Between two attempts, nobody else notices that such a job has gone.
    perform lockstep.note_deferral_gone(d.job_id) from lockstep.deferrals d
    where d.job_id = p_job_id and d.engine = v_engine and d.job is null and d.deferred_at < v_before
        and lockstep.is_unapplied(d);
    update lockstep.job_records
    set answered_at = now(),
        engine_answer = case p_fate when 'completed' then 'accepted' else coalesce(p_fate, 'unknown') end,
        engine_detail = coalesce('the engine''s history shows the job as ' || p_fate,
            'the job is gone, and the engine''s history does not tell how it ended')
    where job_id = p_job_id and engine = v_engine and processed_at < v_before
        and not lockstep.job_is_over(engine_answer);
end
$$;

create or replace function lockstep.follow_jobs(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
declare
    v_jobs jsonb;
    v_last text;
begin
    perform lockstep.store_fate(p_task, job->>'job', p_answer->>(job->>'job'))
    from jsonb_array_elements(p_state->'about') as job;
    select jsonb_agg(jsonb_build_object('job', f.subject,
            'instance', coalesce(r.instance_id, d.instance_id), 'element', r.element,
            'thrown', r.outcome = 'bpmn_error'))
            filter (where (f.due_at <= now() or (p_task->>'urgent')::boolean) and case
                when r.job_id is null then not d.gone else not lockstep.job_is_over(r.engine_answer) end),
        max(f.subject)
    into v_jobs, v_last
    from (select * from lockstep.follow_ups
          where kind = 'job' and origin = p_task->>'engine' and subject > coalesce(p_state->>'after', '')
          order by subject limit 200) as f
        left join lateral (select * from lockstep.answered_records
                           where job_id = f.subject and engine = f.origin offset 0) as r on true
        left join lockstep.deferrals d on d.job_id = f.subject and d.engine = f.origin;
    return case when v_last is not null then jsonb_strip_nulls(
        jsonb_build_object('after', v_last, 'question', 'jobs', 'about', v_jobs)) end;
end
$$;

-- For a day after a start that was sent more than once, and for as long as it has two instances.
create or replace function lockstep.follow_starts(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
declare
    v_engine text := p_task->>'engine';
    v_next record;
begin
    if p_answer is not null then
        update lockstep.follow_ups
        set instances = array(select distinct jsonb_array_elements_text(p_answer) order by 1)
        where kind = 'start' and origin = v_engine and subject = p_state->>'after'
            and (p_answer <> '[]' or p_task ? 'newest');
        perform lockstep.put_off('start', v_engine, p_state->>'after')
        where jsonb_array_length(p_answer) < 2;
    end if;
    select f.subject, l.process into v_next
    from lockstep.follow_ups f join lockstep.links l on l.event_id = f.subject::uuid
    where f.kind = 'start' and f.origin = v_engine and f.subject > coalesce(p_state->>'after', '')
        and (f.due_at <= now() or (p_task->>'urgent')::boolean)
    order by f.subject limit 1;
    return case when found then jsonb_build_object('after', v_next.subject, 'question', 'started',
        'about', jsonb_build_object('event', v_next.subject, 'process', v_next.process)) end;
end
$$;

-- The engine does not say which message it correlated, but takes those of one name and key in
-- order. Its clock may differ from ours, so a message that just misses the time will also do.
create or replace function lockstep.match_correlation(p_ids uuid[], c jsonb)
returns void language plpgsql
as $$
declare
    v_at timestamptz := to_timestamp((c->>'time')::bigint / 1000.0);
begin
    update lockstep.outbox_history
    set status = 'delivered', instance_id = c->>'instance', finished_at = v_at,
        options = coalesce(options, '{}') || jsonb_build_object('correlation', c->'message')
    where id = (
        select h.id from lockstep.outbox_history h
        where h.id = any (p_ids) and h.status = 'accepted'
            and h.name = c->>'name' and h.key = c->>'key'
            and (h.tenant is null or h.tenant = c->>'tenant')
            and v_at between h.enqueued_at - interval '1 minute' and h.expires_at + interval '1 minute'
            and not exists (select from lockstep.outbox_history taken
                            where taken.business_id = h.business_id
                                and taken.options->'correlation' = c->'message')
        order by v_at between h.enqueued_at and h.expires_at desc, h.position limit 1);
end
$$;

create or replace function lockstep.follow_messages(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
declare
    v_ids uuid[] := array(select jsonb_array_elements_text(p_state->'ids'));
begin
    perform lockstep.match_correlation(array(
            select (p_state->'ids'->>(n::integer - 1))::uuid
            from jsonb_array_elements(p_state->'about') with ordinality as asked (message, n)
            where message->'key' = c->'key'), c)
    from (select c from jsonb_array_elements(p_answer) as c order by (c->>'time')::bigint) as sorted;
    update lockstep.outbox_history h
    set finished_at = now(), (status, detail) = (
        select case when bool_and(l.state <> 'active') then 'late' else 'expired' end,
            case when bool_and(l.state <> 'active') then 'its instance had ended'
                 else 'nothing waited for it within its ttl' end
        from lockstep.links l where l.business_id = h.business_id)
    where h.id = any (v_ids) and h.status = 'accepted'
        and p_task ? 'newest' -- a search that shows nothing at all may only lack a permission
        and h.expires_at < (p_state->>'asked_at')::timestamptz - lockstep.span(p_task, 'grace');
    return (
        select jsonb_build_object('after', max(position), 'ids', jsonb_agg(id order by position),
            'asked_at', now(), 'question', 'correlations',
            'about', jsonb_agg(jsonb_build_object('name', name, 'key', key, 'since',
                lockstep.milliseconds(enqueued_at - interval '1 minute' - 'epoch'::timestamptz))
                order by position))
        from (select * from lockstep.outbox_history
              where status = 'accepted' and target = p_task->>'target'
                  and position > coalesce((p_state->>'after')::bigint, 0)
              order by position limit 200) as batch
        having count(*) > 0);
end
$$;
