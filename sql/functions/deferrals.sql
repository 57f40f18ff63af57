-- Jobs whose answer comes later. Such a job is "out" while its row holds it. It keeps one long
-- lock in the engine, and is taken up again under that lock when it is answered or overdue. If
-- that fails, the lock runs out and an ordinary delivery finds the same row.

-- Those that still wait, for max_pending.
create or replace function lockstep.jobs_out(p_job_type text, p_route text)
returns bigint language sql stable
as $$ select count(*) from lockstep.deferrals where job_type = $1 and route = $2 and due_at = deadline $$;

-- The clock of a dispatched job runs from when its event left, so an outage costs it nothing.
create or replace function lockstep.dispatch_deadline(d lockstep.deferrals, p_wait interval)
returns timestamptz language sql
as $$
    select greatest(d.deadline, p_wait + coalesce(
        (select finished_at from lockstep.outbox_history where id = d.event_id and status = 'delivered'),
        (select clock_timestamp() from lockstep.outbox_queue where target = d.target and key = d.job_id
         having bool_or(id = d.event_id) and bool_and(status <> 'dead'))))
$$;

-- Locks the job's row, and makes it if need be. NULL if another engine's job is out under this id.
create or replace function lockstep.lock_deferral(
    p_engine text, p_job_id text, p_job_type text, p_instance_id text, p_business_id text)
returns lockstep.deferrals language plpgsql
as $$
declare
    d lockstep.deferrals;
begin
    select * into d from lockstep.deferrals where job_id = p_job_id for update;
    if (d.engine, d.instance_id) = (p_engine, p_instance_id) then
        return d;
    elsif d.due_at is not null then
        return null;
    elsif found then
        delete from lockstep.deferrals where job_id = p_job_id;
        delete from lockstep.job_answers where job_id = p_job_id;
    end if;
    return row(now(), now(), null, false, p_job_id, p_engine, p_job_type, p_instance_id,
        p_business_id, null, null, null, '', null, null, null)::lockstep.deferrals;
end
$$;

create or replace function lockstep.store_deferral(d lockstep.deferrals)
returns void language plpgsql
as $$
begin
    insert into lockstep.deferrals values (d.*) on conflict (job_id) do update
    set deadline = d.deadline, due_at = d.due_at, gone = false, event_id = d.event_id,
        target = d.target, job = d.job, route = d.route, bytes = d.bytes,
        holder = d.holder, shared_at = d.shared_at;
end
$$;

-- As lockstep.settle_job, for a job that is dispatched (p_dispatch says where and what), or whose
-- handler has deferred it. Beside that function's, the results are "resolved", "answered" (the
-- answer is still to be applied), "deferred" (for "wait" milliseconds), "full" and "clash".
create or replace function lockstep.attend_job(
    p_engine text, p_job_id text, p_job_type text, p_instance_id text, p_process text,
    p_definition text, p_element text, p_business_key text, p_business_id text, p_tenant text,
    p_operation text, p_cluster text, p_correlation_id text, p_retries integer, p_job jsonb,
    p_dispatch jsonb,
    out types text, out outcome text, out variables jsonb, out error_code text,
    out error_message text, out result text, out reference bigint, out answer jsonb, out wait bigint)
language plpgsql
set enable_seqscan = off
as $$
declare
    d lockstep.deferrals;
    v_wait interval;
begin
    d := lockstep.lock_deferral(p_engine, p_job_id, p_job_type, p_instance_id, p_business_id);
    select * into types, outcome, variables, error_code, error_message, result
    from lockstep.settle_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13,
        null, null, null, null, null, null);
    if result <> 'deferring' or result is null and p_dispatch is null then
        update lockstep.deferrals set due_at = null, job = null where job_id = d.job_id;
        return;
    elsif d.job_id is null then
        result := 'clash';
        return;
    end if;
    d.route := coalesce(p_job->>'route', '');
    v_wait := (coalesce(variables, p_dispatch)->>'wait')::float8 * interval '1s';
    update lockstep.job_answers a set look_at = null where a.job_id = p_job_id
    returning a.outcome into answer;
    if answer is null and d.job is not null then
        d.deadline := lockstep.dispatch_deadline(d, v_wait);
        if d.deadline <= clock_timestamp() then
            answer := '{"kind": "fail", "why": "no answer came before the deadline"}';
        end if;
    elsif answer is null and result is null then
        if p_dispatch ? 'most' then
            perform pg_advisory_xact_lock(hashtextextended('lockstep dispatch ' || p_job_type, 0));
            if lockstep.jobs_out(p_job_type, d.route) >= (p_dispatch->>'most')::bigint then
                result := 'full';
                return;
            end if;
        end if;
        if octet_length(p_dispatch->>'job') > 2097152 then
            answer := '{"kind": "fail", "retries": 0, "why": "the job is larger than the limit of 2 MiB for dispatch"}';
        else
            perform set_config('lockstep.traceparent', coalesce(p_correlation_id, ''), true);
            d.target := 'destination:' || (p_dispatch->>'to');
            d.event_id := lockstep.enqueue('publish', d.target, p_job_type, p_job_id, p_business_id,
                null, jsonb_build_object('idempotency_key', p_dispatch#>'{job,idempotencyKey}'),
                p_dispatch->'job', null, null, null);
        end if;
    end if;

    if answer is null then
        d.deadline := case when d.job is null then clock_timestamp() + v_wait else d.deadline end;
        wait := lockstep.milliseconds(d.deadline - clock_timestamp());
        result := 'deferred';
    elsif answer->>'kind' = 'fail' then
        delete from lockstep.job_answers a where a.job_id = p_job_id and a.outcome = answer;
        select s.result, s.reference into result, reference
        from lockstep.settle_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 'LS007',
            left(coalesce(answer->>'message', answer->>'why'), 8000), null, null,
            coalesce((answer->>'retries')::integer, p_retries), null) as s;
    elsif result is null then
        result := 'answered';
    else
        update lockstep.job_records r
        set outcome = answer->>'kind', variables = nullif(answer->'variables', 'null'),
            error_code = answer->>'error_code', error_message = answer->>'message',
            processed_at = now()
        where r.job_id = p_job_id and r.engine = p_engine
        returning r.outcome, r.variables, r.error_code, r.error_message
        into outcome, variables, error_code, error_message;
        result := 'resolved';
    end if;
    -- A host that was frozen comes with a stale delivery, and we cannot tell which has the lock.
    if d.job is not null then
        p_job := p_job || jsonb_build_object('rivals', jsonb_path_query_array(
            (coalesce(d.job->'rivals', '[]') || (d.job->'worker')) - (p_job->>'worker'),
            '$[last - 7 to last]'));
    end if;
    d.job := case when answer is null then p_job end;
    d.bytes := octet_length(d.job->>'variables');
    d.holder := p_job->>'holder';
    d.shared_at := clock_timestamp() + interval '5s';
    d.due_at := case when answer is null then d.deadline end;
    perform lockstep.store_deferral(d);
end
$$;

-- The engine no longer has the job, so an answer that it has not taken came too late.
create or replace function lockstep.note_deferral_gone(p_job_id text)
returns void language plpgsql
as $$
declare
    v_late constant text := 'late: the engine no longer has the job';
    v_engine text;
    v_outcome text;
begin
    update lockstep.deferrals set gone = true, job = null, due_at = null
    where job_id = p_job_id and not gone returning engine into v_engine;
    select outcome into v_outcome from lockstep.job_records where job_id = p_job_id and engine = v_engine;
    if v_outcome = 'defer' then
        update lockstep.job_records set engine_answer = 'gone', answered_at = now()
        where job_id = p_job_id and engine = v_engine and engine_answer is null;
        perform lockstep.follow_job(v_engine, p_job_id);
    elsif v_outcome is not null or v_engine is null then
        return;
    end if;
    update lockstep.inbox_records r set status = 'ignored', detail = v_late
    from lockstep.job_answers a
    where a.job_id = p_job_id and r.source = a.source and r.event_id = a.event_id;
    perform lockstep.dead_letter(source, event_id, v_late)
    from lockstep.job_answers where job_id = p_job_id;
end
$$;

-- For jobs that could not be taken up: each is gone, or to be tried again after so long, under the
-- next of the names by which it was delivered.
create or replace function lockstep.note_unresumed(p_jobs jsonb)
returns void language plpgsql
as $$
declare
    v_job record;
begin
    for v_job in select * from jsonb_to_recordset(p_jobs) as (id text, gone boolean, again_in bigint)
    loop
        update lockstep.deferrals
        set due_at = now() + v_job.again_in * interval '1ms',
            job = case when job->'rivals'->0 is null then job else job || jsonb_build_object(
                'worker', job->'rivals'->0, 'rivals', ((job->'rivals') - 0) || (job->'worker')) end
        where job_id = v_job.id and job is not null;
        if found and v_job.gone then
            perform lockstep.note_deferral_gone(v_job.id);
        end if;
    end loop;
end
$$;

-- Makes the jobs due that have been answered. An answer whose job is not out is kept, and looked
-- at ever more rarely; the job's next delivery finds it in any case.
create or replace function lockstep.wake_answered()
returns void language plpgsql
as $$
begin
    with news as (
        select job_id from lockstep.job_answers where look_at <= now()
        order by look_at limit 1000 for update skip locked
    ), found as (
        select d.job_id from news, lateral (
            select job_id from lockstep.deferrals where job_id = news.job_id and job is not null
            for update skip locked) as d
    ), woken as (
        update lockstep.deferrals set due_at = now() where job_id = any (array(table found))
    )
    update lockstep.job_answers
    set look_at = case when job_id <> all (array(table found))
                       then now() + greatest('20ms', (now() - answered_at) / 2) end
    where job_id = any (array(table news));
end
$$;

-- Claims the jobs that are due, with how long their locks last. Each handler also has a row without
-- a job that says how many are out: at most 1 unless it is counted.
create or replace function lockstep.due_deferrals(
    p_types jsonb, p_room integer, p_unresumed jsonb, p_holder text)
returns table (handler integer, job jsonb, amount bigint) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
declare
    v_type record;
    v_lock interval;
    v_claimed integer;
begin
    -- What a crash takes back of this is simply done again.
    set local synchronous_commit = off;
    perform lockstep.note_unresumed(p_unresumed), lockstep.wake_answered();
    for v_type in select * from jsonb_to_recordset(p_types) as (handler integer, name text, route text, lock bigint, counted boolean)
    loop
        v_lock := v_type.lock * interval '1ms';
        return query
            with claimed as (
                update lockstep.deferrals d
                set due_at = case when d.deadline + v_lock > now() then now() + v_lock end
                where d.job_id = any (array(
                    select job_id from (
                        select job_id, sum(bytes) over (rows unbounded preceding) - bytes as before
                        from (select o.job_id, coalesce(o.bytes, 0) as bytes from lockstep.deferrals o
                              where o.job_type = v_type.name and o.due_at <= now()
                                  and (o.holder = p_holder or o.shared_at > now() is not true)
                              order by o.due_at limit p_room for update skip locked) as due) as summed
                    where before < 4194304))
                returning d.job, lockstep.milliseconds(d.deadline + v_lock - now()) as lasts)
            select v_type.handler, claimed.job, lasts from claimed;
        get diagnostics v_claimed = row_count;
        p_room := p_room - v_claimed;
        return query select v_type.handler, null::jsonb,
            case when v_type.counted then lockstep.jobs_out(v_type.name, v_type.route)
                 else (select count(*) from (
                     select from lockstep.deferrals o
                     where o.job_type = v_type.name and o.due_at is not null limit 1) as any_out) end;
    end loop;
end
$$;

create or replace view lockstep.deferred_jobs as
select job_id, engine, job_type, instance_id, business_id,
    case when gone then 'gone'
         when exists (select from lockstep.job_answers a where a.job_id = d.job_id) then 'answered'
         when job is null or deadline < now() then 'expired'
         else 'waiting' end as status,
    deadline, deferred_at
from lockstep.deferrals d;
