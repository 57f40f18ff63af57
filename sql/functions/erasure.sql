-- Removes the payloads and error texts of one business id. Rows stay, with their ids, keys and
-- statuses, so all that was a duplicate before still is one. What unfinished work needs is kept.

-- Whether the engine may offer this job again, or another with its idempotency key. It returns a
-- table so that it is inlined: a call for each job would be most of the work.
create or replace function lockstep.job_may_return(p_engine text, p_instance_id text,
    p_answer text, p_operation text, p_outcome text, p_id text)
returns table (may_return boolean) language sql stable
as $$
    select case
        when p_answer <> 'refused'
            then (p_operation is not null or p_outcome = 'bpmn_error') and exists (
                select from lockstep.instances where business_id = p_id and state = 'active')
        else not exists (select from lockstep.links
                         where instance_id = p_instance_id and engine = p_engine and state <> 'active') end
$$;

create or replace function lockstep.erase_rows(p_id text)
returns table (what text, erased bigint, kept bigint, why text) language sql
as $$
    -- A row without a business id is filed under its instance, whose id may be another's business id.
    with ids (id) as (
        select $1 collate "C" union select instance_id from lockstep.links where business_id = $1
    ),

    running as (
        select from lockstep.instances where business_id = $1 and state = 'active'
    ),

    jobs as (
        select engine, job_id,
            may_return and (nullif(variables, '{}') is not null or error_message is not null) as needed
        from lockstep.answered_records,
            lockstep.job_may_return(engine, instance_id, engine_answer, operation, outcome, $1)
        where coalesce(business_id, instance_id) collate "C" = any (array(table ids))
            and coalesce(business_id, $1) = $1
    ), erased_jobs as (
        update lockstep.job_records r
        set engine_detail = null, variables = case when needed then variables end,
            error_message = case when needed then error_message end
        from jobs where (r.job_id, r.engine) = (jobs.job_id, jobs.engine)
            and num_nonnulls(engine_detail, variables, error_message) > 0
    ),

    deferrals as (
        select d.job_id, event_id, not gone and may_return as needed
        from lockstep.deferrals d left join lockstep.answered_records r using (job_id, engine),
            lockstep.job_may_return(d.engine, d.instance_id, engine_answer, operation, outcome, $1)
        where coalesce(d.business_id, d.instance_id) collate "C" = any (array(table ids))
            and coalesce(d.business_id, $1) = $1
    ), erased_deferrals as (
        update lockstep.deferrals set job = null, due_at = null
        where job_id = any (array(select job_id from deferrals where not needed))
    ), erased_answers as (
        update lockstep.job_answers set outcome = jsonb_build_object('kind', outcome->'kind'),
            look_at = null
        where job_id = any (array(select job_id from deferrals where not needed))
    ),

    -- A null result would say that the work was never finished.
    claims as (
        update lockstep.job_claims set result = '{}'
        where business_id = $1 and not exists (table running) returning 1
    ),

    -- A result names only its job.
    arrived as (
        select source, event_id, status in ('pending', 'dead') as needed from lockstep.inbox_records
        where coalesce(business_id, correlation_key, event_id) collate "C"
                = any ($1 || array(select job_id from deferrals))
            and coalesce(business_id, $1) = $1
        union
        select source, event_id, status in ('pending', 'dead')
        from lockstep.job_answers join lockstep.inbox_records using (source, event_id)
        where job_id = any (array(select job_id from deferrals))
    ), erased_arrived as (
        update lockstep.inbox_records r set body = '', forward = null, detail = null
        from arrived where (r.source, r.event_id) = (arrived.source, arrived.event_id) and not needed
    ),

    -- An event's failures are filed under the business id that it had then, which may be none.
    failures as (
        update lockstep.failure_records set message = null, detail = null, context = null
        where coalesce(business_id, instance_id) collate "C" = any (array(table ids))
                and coalesce(business_id, $1) = $1
            or job_id = any (array(select event_id collate "default" from arrived))
                and engine = 'inbox'
                and (job_type collate "C", job_id collate "C") in (select source, event_id from arrived)
        returning 1
    ),

    -- One snapshot of both tables misses no event that moves between them, so the outbox need not
    -- pause. An event that has gone back to the queue since is not updated, and counts as kept.
    events as (
        select id from (
            select id, business_id, instance_id, key, name, payload from lockstep.outbox_history
            union all
            select id, business_id, null, key, name, payload from lockstep.outbox_queue) as both_tables
        where business_id = $1
            or business_id is null and coalesce(instance_id,
                key) collate "C" = any (array(table ids))
            or business_id is null and coalesce(instance_id, key) collate "C"
                    = any (array(select left(event_id, 255) from arrived))
                and case when name = 'dead-letter' then (payload::jsonb->>'source',
                    payload::jsonb->>'eventId') in (select source, event_id from arrived) end
            or id = any (array(select event_id from deferrals))
            or id = any (array(select e.event_id from lockstep.command_records c
                               join lockstep.command_events e on e.command_id = c.id
                               where coalesce(c.business_id, c.id::text) collate "C" = $1))
                and business_id is null
    ), sent as ( -- The mark keeps "outbox retry" from sending what is left.
        update lockstep.outbox_history
        set payload = '{}', detail = null, options = coalesce(options, '{}') || '{"erased": true}'
        where id = any (array(table events)) returning 1
    ),

    -- No request equals this one, so a repeat of the key is refused, and does not run.
    commands as (
        update lockstep.command_records
        set request = jsonb_build_object('erased', id), response = '{"erased": true}'
        where coalesce(business_id, id::text) collate "C" = $1 returning id
    ), waits as (
        update lockstep.waits set result = '{"erased": true}'
        where command_id = any (array(select id from commands))
    ),

    transitions as (
        update lockstep.transition_records set reason = null
        where business_id = $1 and reason is not null returning 1
    ),

    -- While a check still returns it, the next pass writes its detail anew.
    findings as (
        update lockstep.finding_records set detail = null, evidence = '{}'
        where business_id = $1 returning 1
    ),

    actions as (
        update lockstep.operator_actions set before = null
        where coalesce(business_id, subject) collate "C" = any (array(table ids))
            and (business_id = $1 or subject in (select job_id from jobs))
            and before is not null returning 1
    )

    select 'jobs', count(*) filter (where not needed), count(*) filter (where needed),
        'the engine may ask for these outcomes again' from jobs
    union all select 'failures', count(*), 0, null from failures
    union all select 'deferred jobs', count(*) filter (where not needed),
        count(*) filter (where needed), 'they are still open' from deferrals
    union all select 'results of finish_job', count(*),
        (select count(*) from lockstep.job_claims where business_id = $1) - count(*),
        'an instance still runs, and may ask for them again' from claims
    union all select 'outbox events', count(*), (select count(*) from events) - count(*),
        'they have yet to leave: wait, or use outbox skip' from sent
    union all select 'inbox events', count(*) filter (where not needed),
        count(*) filter (where needed), 'they have yet to be handled: wait, or use inbox skip'
        from arrived
    union all select 'commands', count(*), 0, null from commands
    union all select 'transition reasons', count(*), 0, null from transitions
    union all select 'findings', count(*), 0, null from findings
    union all select 'repairs', count(*), 0, null from actions
$$;

create or replace function lockstep.erase(p_id text, p_operator text, p_reason text)
returns table (what text, erased bigint, kept bigint, why text) language plpgsql
set jit = off
as $$
begin
    return query
        select e.what, e.erased, e.kept, case when e.kept > 0 then e.why end
        from lockstep.erase_rows(lockstep.checked_name(p_id, 'the business id')) as e
        where e.erased + e.kept > 0;
    if found then
        perform lockstep.audit('erase', p_id, p_id, p_operator, p_reason);
    end if;
end
$$;
