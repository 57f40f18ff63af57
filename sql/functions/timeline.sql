-- Everything that happened to a business id, in one view, and the ways to find that id.
--
-- Each branch's business_id is the expression that its table has an index on. The view calls none
-- of our functions, which a reader may not execute.

create or replace view lockstep.timeline_rows (happened_at, business_id, lane, kind, id, name,
    status, trouble, summary, instance_id, correlation_id, step, queued, address) as

select created_at, coalesce(business_id, id::text) collate "C", 'application', 'command', id::text,
    type, 'committed', false,
    concat('command ', type, ' from ' || nullif(caller, ''),
        '; repeated ' || nullif(replays, 0) || 'x, and answered from its record'),
    null::text, correlation_id, 0, false, null::tid
from lockstep.command_records

union all
select received_at, coalesce(business_id, correlation_key, event_id) collate "C", 'application',
    'callback', event_id, source, 'received', false,
    concat_ws(' ', 'callback', event_type, event_id, 'from', source)
        || coalesce('; came again ' || nullif(duplicates, 0) || 'x', ''),
    null, correlation_id, 0, false, null
from lockstep.inbox_records where source <> 'lockstep:findings'

union all
select finished_at, coalesce(business_id, correlation_key, event_id) collate "C", 'database',
    'callback', event_id, source, status, false,
    concat(case source when 'lockstep:findings' then 'on_finding for ' else 'callback ' end,
        event_id, ' ', status, ': ' || detail),
    null, correlation_id, 3, false, null
from lockstep.inbox_records where finished_at is not null

union all
select changed_at, business_id, 'database', 'transition', entity_id, entity, to_status, false,
    concat(entity, ' ', from_status, ' -> ', to_status, ' (' || reason || ')',
        coalesce(' at ' || element, ' by ' || actor)),
    instance_id, correlation_id, 2, false, null
from lockstep.transition_records

union all
select case when stage = 'enqueued' then enqueued_at else finished_at end, story,
    case when stage = 'enqueued' then 'database' when kind = 'publish' then 'application'
         else 'engine' end,
    kind, id::text, name, case when stage = 'enqueued' and not queued then stage else status end,
    (queued or stage = 'finished') and status in ('dead', 'unknown', 'expired', 'late'),
    concat(case kind when 'start' then 'start of ' || name
                     when 'cancel' then 'cancellation of ' || name
                     when 'user_task' then 'completion of task ' || key
                     when 'message' then 'message ' || name
                     else name || ' for ' || substr(target, length('destination:') + 1) end,
        case when kind = 'message' and key <> story then ' with key ' || key end,
        case when queued then concat(' enqueued; still ', status, ': ' || detail)
             when stage = 'enqueued' then ' enqueued'
             else concat(' ', status, ': ' || detail,
                 case when kind = 'start' then ' as instance ' || instance_id end) end),
    instance_id, correlation_id, case stage when 'enqueued' then 2 else 4 end, queued, address
from (
    select coalesce(business_id, key) collate "C" as story, id, kind, target, name, key, status,
        detail, null as instance_id, correlation_id, enqueued_at, null::timestamptz as finished_at,
        true as queued, ctid as address
    from lockstep.outbox_queue
    union all
    select business_id collate "C", id, kind, target, name, key, status, detail, instance_id,
        correlation_id, enqueued_at, finished_at, false, null
    from lockstep.outbox_history where business_id is not null
    union all
    select coalesce(instance_id, key) collate "C", id, kind, target, name, key, status, detail,
        instance_id, correlation_id, enqueued_at, finished_at, false, null
    from lockstep.outbox_history where business_id is null
) as events join (values ('enqueued'), ('finished')) as stages (stage)
    on stage = 'enqueued' or not queued

union all
select processed_at, coalesce(business_id, instance_id) collate "C", 'database', 'job', job_id,
    job_type, outcome, false,
    concat('job ', job_type,
        case when replay_of is null then ' committed'
             else ' not run: its idempotency key has the outcome of job ' || replay_of end,
        case outcome when 'bpmn_error' then concat(' with BPMN error ', error_code,
                                                   ': ' || error_message) end,
        '; replayed ' || nullif(replays, 0) || 'x'),
    instance_id, correlation_id, 1, false, null
from lockstep.job_records

union all
select answered_at, coalesce(business_id, instance_id) collate "C", 'engine', 'completion', job_id,
    job_type, engine_answer, engine_answer not in ('accepted', 'gone'),
    concat('outcome of ', job_type, case engine_answer
        when 'gone' then ' found its job gone' when 'cancelled' then ' found its job cancelled'
        else ' ' || engine_answer end, ': ' || engine_detail),
    instance_id, correlation_id, 4, false, null
from lockstep.answered_records where answered_at is not null

union all
select failed_at, coalesce(business_id, instance_id) collate "C", 'database', 'failure', job_id,
    job_type, 'failed', true,
    concat(case when instance_id <> '' then 'job ' || job_type
                when engine = 'inbox' then 'callback ' || job_id else 'command ' || job_type end,
        ' rolled back, retries left ', retries, ': SQLSTATE ', sqlstate, ', ' || message),
    nullif(instance_id, ''), correlation_id, 1, false, null
from lockstep.failure_records

union all
select deferred_at, coalesce(business_id, instance_id) collate "C", 'database', 'deferral', job_id,
    job_type, 'deferred', false,
    concat('job ', job_type, ' awaits its answer until ',
        to_char(deadline at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS')),
    instance_id, null, 3, false, null
from lockstep.deferrals

union all
select a.answered_at, coalesce(d.business_id, d.instance_id) collate "C", 'application', 'answer',
    job_id, d.job_type, a.outcome->>'kind', false,
    concat('answer to job ', d.job_type, ': ' || (a.outcome->>'kind'), ' from ' || a.source),
    d.instance_id, null, 3, false, null
from lockstep.deferrals d join lockstep.job_answers a using (job_id)

union all
select ended_at, business_id, 'engine', 'instance', instance_id, process, state, false,
    concat(process, ' ', state), instance_id, correlation_id, 5, false, null
from lockstep.links where ended_at is not null

union all
select observed_at, business_id, 'engine', 'instance', instance_id, process, 'incident', true,
    concat(process, ' seen with an incident'), instance_id, correlation_id, 5, false, null
from lockstep.links where incident and state = 'active' and observed_at is not null

union all
select opened_at, business_id, 'database', 'finding', id::text, kind, 'opened', true,
    concat('finding ', id, ' (', kind, ') opened', ': ' || detail), instance_id, null, 6, false, null
from lockstep.finding_records where opened_at is not null

union all
select resolved_at, business_id, 'database', 'finding', id::text, kind, 'resolved', false,
    concat('finding ', id, ' (', kind, ') resolved'), instance_id, null, 6, false, null
from lockstep.finding_records where resolved_at is not null

union all
select acted_at, coalesce(business_id, subject) collate "C", 'application', 'repair', subject,
    action, 'done', false, concat(action, ' ', subject, ' by ', operator,
        ': ' || nullif(reason, '')),
    null, null, 0, false, null
from lockstep.operator_actions;

create or replace view lockstep.timeline as
select happened_at, business_id, lane, kind, id, name, status, summary, instance_id, correlation_id
from lockstep.timeline_rows order by happened_at, step;

-- The queue has no index by business id. Past this size it is searched by key instead.
create or replace function lockstep.queue_is_long()
returns boolean language sql stable
as $$ select exists (select from lockstep.outbox_queue offset 20000) $$;

-- The first of each target, so that a backlog for one hides nothing of another.
create or replace function lockstep.queued_for(p_id text)
returns table (address tid, event lockstep.outbox_queue) language plpgsql stable
as $$
begin
    if not lockstep.queue_is_long() then
        return query
            select ranked.ctid, ranked.q from (
                select q.ctid, q, row_number() over (partition by q.target order by q.position) as place
                from lockstep.outbox_queue q where coalesce(q.business_id, q.key) = p_id) as ranked
            where place <= 200;
        return;
    end if;
    return query
        with recursive keys (name) as (
            select p_id collate "C"
            union select job_id from lockstep.deferrals
                where coalesce(business_id, instance_id) collate "C" = p_id
            union select e.key from lockstep.command_records c
                join lockstep.command_events e on e.command_id = c.id
                where coalesce(c.business_id, c.id::text) collate "C" = p_id
        ), targets (key, name) as (
            select name, (select min(target) from lockstep.outbox_queue where key = keys.name) from keys
            union all
            select key, (select min(target) from lockstep.outbox_queue q
                         where q.key = targets.key and q.target > targets.name)
            from targets where name is not null
        )
        select lane.* from targets, lateral (
            select q.ctid, q from lockstep.outbox_queue q
            where q.key = targets.key and q.target = targets.name
            order by q.siding, q.position limit 200) as lane
        where coalesce((lane.q).business_id, (lane.q).key) = p_id;
end
$$;

-- The status of the row of each [process] that has one with this id.
create or replace function lockstep.business_rows(p_id text, p_settings jsonb)
returns table (process text, "table" text, status text, phase text, problem text)
language plpgsql stable
as $$
declare
    p record;
    v_rows bigint;
begin
    for p in select * from jsonb_to_recordset(p_settings->'processes') as (process text,
        "table" text, id_column text, status_column text, running text[], finished text[])
    loop
        select p.process, p."table", null, null into process, "table", status, problem;
        begin
            execute format('select %I::text from %s where %I = $1::%s limit 1', p.status_column,
                p."table"::regclass, p.id_column,
                    lockstep.column_type(p."table"::regclass, p.id_column))
                into status using p_id;
            get diagnostics v_rows = row_count;
        exception when data_exception then
            v_rows := 0; -- not an id of this type
        when syntax_error_or_access_rule_violation or invalid_schema_name then
            problem := sqlerrm;
        end;
        phase := case when status = any (p.running) then 'running'
                      when status = any (p.finished) then 'finished' end;
        if v_rows > 0 or problem is not null then
            return next;
        end if;
    end loop;
end
$$;

-- What the id may stand for, the likeliest first. Only if no index knows it are tables read whole.
create or replace function lockstep.resolve_id(p_id text, p_settings jsonb)
returns table (found_as text, business_id text) language plpgsql stable
set jit = off
as $$
#variable_conflict use_column
declare
    v_uuid uuid := case when p_id ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
        then p_id::uuid end;
    v_trace text := substring(p_id from '^(?:[0-9a-f]{2}-)?([0-9a-f]{32})(?:-|$)');
begin
    return query
        with matches (rank, found_as, story) as (
            select 1, 'business', p_id collate "C"
            where exists (select from lockstep.timeline_rows
                          where business_id = p_id and not queued
                              and p_id not in (coalesce(instance_id, ''), coalesce(id, '')))
                or exists (select from lockstep.links where business_id = p_id)
                or exists (select from lockstep.transition_records where business_id = p_id)
                or exists (select from lockstep.queued_for(p_id))
                or exists (select from lockstep.business_rows(p_id, p_settings)
                    where problem is null)
            union all
            select 2, 'instance', business_id from lockstep.links where instance_id = p_id
            union all
            select 3, 'job', coalesce(business_id, instance_id) from lockstep.job_records
            where job_id = p_id
            union all
            select 3, 'job', coalesce(business_id, instance_id) from lockstep.failure_records
            where job_id = p_id and instance_id <> ''
            union all
            select 3, 'job', coalesce(business_id, instance_id) from lockstep.deferrals
            where job_id = p_id
            union all
            select 4, 'command', coalesce(business_id, id::text) from lockstep.command_records
            where id = v_uuid
            union all
            select 5, 'event', coalesce(business_id, instance_id, key) from lockstep.outbox_history
            where id = v_uuid
            union all
            select 5, 'event', coalesce(business_id, correlation_key, event_id)
            from lockstep.inbox_records where event_id = p_id
            union all
            (select 6, 'correlation', coalesce(business_id, id::text) from lockstep.command_records
             where correlation_id is not null and split_part(correlation_id, '-', 2) = v_trace
                 limit 100)
            union all
            (select 7, 'correlation', coalesce(business_id, correlation_key, event_id)
             from lockstep.inbox_records
             where correlation_id is not null and split_part(correlation_id, '-', 2) = v_trace
                 limit 100)
            union all
            (select 8, 'correlation', coalesce(business_id, instance_id, key)
             from lockstep.outbox_history
             where id = v_trace::uuid or split_part(correlation_id, '-', 2) = v_trace
                 and split_part(correlation_id, '-', 2) <> replace(id::text, '-', '') limit 100)
            union all
            select 9, 'instance', p_id
            where exists (select from lockstep.timeline_rows where business_id = p_id and not queued)
                and not exists (select from lockstep.links where instance_id = p_id)
        )
        select (array_agg(found_as order by rank))[1], story collate "default" from matches
        group by story order by min(rank), story limit 20;
    if found then
        return;
    end if;
    return query
        select distinct case when id = v_uuid then 'event' when business_id = p_id then 'business'
                             else 'correlation' end,
            coalesce(business_id, key) collate "default"
        from lockstep.outbox_queue
        where id = v_uuid or business_id = p_id or split_part(correlation_id, '-', 2) = v_trace
        limit 20;
    if found then
        return;
    end if;
    return query
        select distinct case when instance_id = p_id then 'instance' else 'correlation' end,
            coalesce(business_id, instance_id) collate "default"
        from (select business_id, instance_id, correlation_id from lockstep.job_records
              union all
              select business_id, instance_id, correlation_id from lockstep.failure_records
              where instance_id <> '') as jobs
        where instance_id = p_id or split_part(correlation_id, '-', 2) = v_trace
        limit 20;
end
$$;

-- Those that are linked to it and those that its jobs came from, the newest first.
create or replace function lockstep.known_instances(p_id text)
returns table (engine text, instance text, process text, linked boolean, over boolean, state text,
               incident boolean, waiting text[], ended_at timestamptz)
language sql stable
as $$
    with linked as (
        select * from lockstep.instances where business_id = $1
    ), worked (engine, instance_id, process, at) as (
        select engine, instance_id, process, processed_at from lockstep.job_records
        where coalesce(business_id, instance_id) collate "C" = $1
        union all
        select engine, instance_id, process, failed_at from lockstep.failure_records
        where coalesce(business_id, instance_id) collate "C" = $1 and instance_id <> ''
        union all
        select engine, instance_id, null, deferred_at from lockstep.deferrals
        where coalesce(business_id, instance_id) collate "C" = $1
        union all
        select engine, instance_id, process, now() from lockstep.unlinked_instances
        where business_id = $1
    )
    select engine, instance_id, coalesce(l.process, w.process), l.state is not null,
        coalesce(l.state in ('ended', 'cancelled'), false), l.state, l.incident, l.waiting,
            l.ended_at
    from linked l full join (select engine, instance_id collate "C", max(process) as process,
                                 min(at) as at
                             from worked group by 1, 2) as w using (engine, instance_id)
    order by l.state is null, coalesce(l.started_at, w.at) desc limit 100
$$;
