-- Walks through the tables that grow, to remove what is old and to notice what needs a follow-up.
-- It goes by page numbers, since an index on time would be paid for by every job and event.

create or replace function lockstep.has_active_instance(p_business_id text)
returns boolean language sql stable
as $$
    select exists (select from lockstep.links
                   where business_id = $1 collate "C" and state = 'active' and not forgotten)
$$;

-- Which rows r may go, given the time $1 before which a row is old. Even so, a row stays while an
-- open finding is about the same thing. They are in the order in which they go.
create or replace function lockstep.retention_rules()
returns table (relation text, setting text, about text, condition text) language sql immutable
as $rules$
    values
    -- It goes before its job's record: left without that, it would look as if it was never applied.
    -- An answer that has yet to be applied stays for as long as the engine has the job.
    ('deferrals', 'retention', 'coalesce(r.business_id, r.job_id)', $$
        (r.due_at is null or r.due_at < $1) and coalesce(
            (select lockstep.job_is_over(j.engine_answer) and j.answered_at < $1
             from lockstep.answered_records j where j.job_id = r.job_id and j.engine = r.engine),
            r.deadline < $1 and (r.gone
                or (select true from lockstep.job_answers a where a.job_id = r.job_id) is null))$$),
    -- Until the job is known to be gone, it can come again. While the business id has an instance
    -- that runs, so can one whose BPMN error nothing caught, or another with the same operation.
    ('job_records', 'retention', 'coalesce(r.business_id, r.job_id)', $$
        r.processed_at < $1 and (select a.answered_at < $1 and lockstep.job_is_over(a.engine_answer)
            from lockstep.answered_records a where a.address = r.ctid)
        and (select true from lockstep.deferrals d
             where d.job_id = r.job_id and d.engine = r.engine) is null
        and (r.operation is null and r.outcome <> 'bpmn_error'
            or not lockstep.has_active_instance(r.business_id))$$),
    -- Once a whole lap has removed or stamped each record that was as old.
    ('receipts', 'retention', null, $$
        r.stored_at < (select full_lap_began - (now() - $1) from lockstep.sweeps
                       where relation = 'job_records')$$),
    ('job_answers', 'retention', null, $$
        r.answered_at < $1
        and (select true from lockstep.deferrals d where d.job_id = r.job_id) is null$$),
    ('job_claims', 'retention', 'r.business_id', $$
        r.claimed_at < $1 and not lockstep.has_active_instance(r.business_id)$$),
    ('failure_records', 'retention', 'coalesce(r.business_id, r.job_id)', 'r.failed_at < $1'),
    ('outbox_history', 'retention', 'coalesce(r.business_id, r.id::text)', $$
        r.finished_at < $1 and r.status <> 'accepted'$$),
    ('outbox_keys', 'retention', null, $$
        r.created_at < $1
        and (select true from lockstep.outbox_history h where h.id = r.event_id) is null
        and r.event_id not in (select id from lockstep.outbox_queue)$$),
    ('links', 'retention', 'r.business_id', $$
        (r.state <> 'active' or r.forgotten) and greatest(r.started_at, r.observed_at) < $1
        and (select true from lockstep.outbox_history h where h.id = r.event_id) is null$$),
    ('inbox_records', 'retention', 'r.business_id', $$
        r.finished_at < $1 and r.status not in ('pending', 'dead')$$),
    ('command_records', 'retention', 'r.business_id', $$
        r.created_at < $1 and (select true from lockstep.waits w
            where w.command_id = r.id and w.wanted_until > now()) is null$$),
    ('finding_records', 'retention', null, 'r.resolved_at < $1'),
    ('transition_records', 'audit_retention', 'r.business_id', 'r.changed_at < $1'),
    ('operator_actions', 'audit_retention', 'r.business_id', 'r.acted_at < $1')
$rules$;

-- Notices the records on these pages that the rules or the engines must look at.
create or replace function lockstep.notice_records(
    p_task jsonb, p_relation text, p_from tid, p_to tid)
returns void language plpgsql
as $$
declare
    v_quiet timestamptz := now() - least(lockstep.span(p_task, 'grace'), '10s');
    v_old timestamptz := now() - lockstep.span(p_task, 'retention');
    r lockstep.job_records;
begin
    if p_relation = 'job_records' then
        for r in
            select * from lockstep.job_records where ctid = any (array(
                select address from lockstep.answered_records
                where address >= p_from and address < p_to
                    and (engine_answer is distinct from 'accepted' or replay_of is not null)
                    and processed_at < case when outcome = 'defer' and engine_answer is null
                                            then v_old else v_quiet end))
        loop
            if r.engine_answer is distinct from 'accepted'
                or (lockstep.job_cause(r)).kind is not null then
                perform lockstep.follow_job(r.engine, r.job_id);
            end if;
            if r.engine_answer = 'accepted' then -- a later job has taken up the effect
                update lockstep.job_records
                set engine_answer = 'accepted', answered_at = now(),
                    engine_detail = format('through job %s, with its idempotency key', r.job_id)
                where operation = r.operation and replay_of is null and outcome = 'complete'
                    and job_id = r.replay_of and engine_answer in ('cancelled', 'unknown');
            end if;
        end loop;
    elsif p_relation = 'deferrals' then
        perform lockstep.follow_job(d.engine, d.job_id) from lockstep.deferrals d
        where d.ctid >= p_from and d.ctid < p_to and d.job is null
            and (select a.answered_at < v_quiet from lockstep.job_answers a where a.job_id = d.job_id)
            and lockstep.is_unapplied(d);
    elsif p_relation = 'outbox_history' then
        insert into lockstep.follow_ups (kind, origin, subject, since)
        select 'start', l.engine, h.id, h.finished_at
        from lockstep.outbox_history h, lateral (
            select engine from lockstep.links where event_id = h.id offset 0) as l
        where h.ctid >= p_from and h.ctid < p_to and h.kind = 'start'
            and (h.doubts > 0 or h.options ? 'revived') and h.finished_at > now() - interval '1 day'
        on conflict do nothing;
    elsif p_relation = 'inbox_records' then
        insert into lockstep.follow_ups (kind, origin, subject)
        select 'event', source, event_id from lockstep.inbox_records
        where ctid >= p_from and ctid < p_to and status = 'dead'
        on conflict do nothing;
    end if;
end
$$;

-- A command takes its wait and its list of events along.
create or replace function lockstep.remove_records(
    p_relation text, p_about text, p_condition text, p_from tid, p_to tid, p_before timestamptz)
returns void language plpgsql
as $$
declare
    v_delete text := format($delete$
        delete from lockstep.%1$I where ctid = any (array(
            select ctid from lockstep.%1$I r where ctid >= $2 and ctid < $3 and %2$s
                and (%3$s collate "C" in (
                    select coalesce(business_id, subject) from lockstep.finding_records
                    where resolved_at is null and acknowledged_at is null)) is not true
            for update of r skip locked))
        $delete$, p_relation, p_condition, coalesce(p_about, 'null'));
begin
    execute case when p_relation <> 'command_records' then v_delete else format($along$
        with gone as (%s returning id),
            waits as (delete from lockstep.waits where command_id = any (array(table gone)))
        delete from lockstep.command_events where command_id = any (array(table gone))
        $along$, v_delete) end
    using p_before, p_from, p_to;
    if p_relation = 'job_records' then
        perform lockstep.stamp_record(engine, job_id) from lockstep.job_records
        where ctid >= p_from and ctid < p_to and receipt is not null and processed_at < p_before;
    end if;
end
$$;

-- A pass covers 8 MB of a table, or what it takes to get through in an hour; an urgent one 1 GB.
-- A long pass owes the next one more, and findings wait for both, so there is a limit: 1 GB for
-- each minute of the interval.
create or replace function lockstep.pages_to_sweep(p_task jsonb, p_pages bigint)
returns bigint language sql immutable
as $$
    select least($2, case when ($1->>'urgent')::boolean then 131072 else least(
        greatest(1024, $2 * ($1->>'since_last')::bigint / 3600000),
        131072 * greatest(1, ($1->>'interval')::bigint / 60000)) end)
$$;

-- One step covers 128 pages of one table. "left" counts the pages still to do.
create or replace function lockstep.sweep(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
declare
    v_number integer := coalesce((p_state->>'number')::integer, 1);
    v_rule record;
    v_pages bigint;
    v_page bigint;
    v_left bigint;
    v_from tid;
    v_to tid;
begin
    select * into v_rule from lockstep.retention_rules() offset v_number - 1 limit 1;
    if not found then
        return null;
    end if;
    v_pages := pg_relation_size('lockstep.' || v_rule.relation)
        / current_setting('block_size')::integer;
    if v_pages = 0 and v_rule.relation <> 'job_records' then
        return lockstep.sweep(p_task, jsonb_build_object('number', v_number + 1), null);
    end if;
    v_left := coalesce((p_state->>'left')::bigint, lockstep.pages_to_sweep(p_task, v_pages));
    v_page := coalesce((select page from lockstep.sweeps
                        where relation = v_rule.relation and page < v_pages), 0);
    v_from := format('(%s,0)', v_page);
    v_to := format('(%s,0)', v_page + 128);
    perform lockstep.notice_records(p_task, v_rule.relation, v_from, v_to);
    perform lockstep.remove_records(v_rule.relation, v_rule.about, v_rule.condition, v_from, v_to,
        now() - lockstep.span(p_task, v_rule.setting));
    if v_pages > 128 or v_rule.relation = 'job_records' then
        insert into lockstep.sweeps as s
        values (v_rule.relation, v_page + 128, now(), case when v_pages <= 128 then now() end)
        on conflict (relation) do update set page = excluded.page,
            lap_began = case when v_page = 0 then now() else s.lap_began end,
            full_lap_began = case when v_page + 128 < v_pages then s.full_lap_began
                                  when v_page = 0 then now() else s.lap_began end;
    end if;
    v_left := v_left - least(128, v_pages - v_page);
    return case when v_left > 0 then jsonb_build_object('number', v_number, 'left', v_left)
                else jsonb_build_object('number', v_number + 1) end;
end
$$;
