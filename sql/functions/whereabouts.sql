-- Where the instances of a business id wait now.
--
-- p_instances has the rows of lockstep.known_instances. Each that an engine was asked about has its
-- whereabouts, as common/engine/census.h describes them, under "seen".

-- A row from before its instance was linked has no business id, and is filed under the instance.
create or replace function lockstep.story_ids(p_id text, p_instances jsonb)
returns text[] language sql immutable
as $$ select $1 || array(select i->>'instance' from jsonb_array_elements($2) as i) $$;

-- The engine's word where there is one, else the reconciler's.
create or replace function lockstep.instance_states(p_instances jsonb)
returns table (engine text, instance text, process text, state text, running boolean, root boolean,
               live boolean, lags boolean, ended_at timestamptz, item jsonb)
language sql stable
as $$
    select i->>'engine', i->>'instance', coalesce(i->'seen'->>'process', i->>'process'), state,
        state in ('active', 'suspended'), coalesce(i->'seen'->>'caller', i->>'caller') is null,
        i->'seen'->'state' is not null, coalesce((i->'lags')::boolean, false),
        coalesce(i->'seen'->>'ended_at', i->>'ended_at')::timestamptz, i
    from jsonb_array_elements($1) as i, coalesce(i->'seen'->>'state',
        case when i->'seen' is not null and not (i->'lags')::boolean then 'missing' end,
        i->>'state', 'unknown') as state
$$;

create or replace function lockstep.instance_waits(p_instances jsonb)
returns table (engine text, instance text, kind text, element text, id text, name text, key text,
               retries integer, incident text)
language sql stable
as $$
    select i->>'engine', i->>'instance', w.*
    from jsonb_array_elements($1) as i, lateral (
        with elements as (
            select element, lower(replace(type, '_', '')) as type
            from jsonb_to_recordset(i->'seen'->'elements') as e (element text, type text)
        ), incidents as (
            select element, job, coalesce(message, '') as message
            from jsonb_to_recordset(i->'seen'->'incidents')
                as n (element text, job text, message text)
        ), named (kind, element, id, name, key, retries, incident) as (
            select 'job', element, id, type, null, retries,
                (select min(message) from incidents where job = id)
            from jsonb_to_recordset(i->'seen'->'jobs')
                as j (element text, id text, type text, retries integer)
            union all
            select 'user_task', element, id, null, null, null, null
            from jsonb_to_recordset(i->'seen'->'tasks') as t (element text, id text)
            union all
            -- A boundary event or an event subprocess holds nothing up.
            select case when exists (select from elements e where e.element = m.element
                                         or e.type = 'eventbasedgateway')
                        then 'message' else 'listens' end, element, null, name, key, null, null
            from jsonb_to_recordset(i->'seen'->'messages') as m (element text, name text, key text)
        )
        select * from named
        union all
        -- An incident in a called instance shows at the call too.
        select 'incident', element, null, null, null, null, message from incidents n
        where not exists (select from named where named.id = n.job)
            and not exists (select from elements e where e.element = n.element
                                and e.type = 'callactivity' and i->'seen'->'called' <> '[]')
        union all
        select distinct case type when 'callactivity' then 'call' else 'element' end, element, null,
            type, null, null::integer, null
        from elements e
        where type !~ 'process|transaction|multiinstancebody|eventbasedgateway'
            and not exists (select from named where named.element = e.element)
            and not exists (select from incidents n where n.element = e.element
                                and type <> 'callactivity')
        union all
        select 'element', element, null, null, null, null, null
        from jsonb_array_elements_text(nullif(i->'waiting', 'null')) as element
        where i->'seen'->'state' is null and i->>'state' = 'active'
    ) as w
$$;

create or replace function lockstep.describe_now(p_rows jsonb, p_instances jsonb)
returns jsonb language sql stable
as $$
    select coalesce((
        select jsonb_agg(r || jsonb_build_object('lane', 'database', 'summary', coalesce(
            format('%s cannot be read: ', r->>'table') || (r->>'problem'),
            format('%s says %s', r->>'table', coalesce(r->>'status', 'nothing')))))
        from jsonb_array_elements($1) as r), '[]') || coalesce((
        select jsonb_agg(jsonb_build_object('lane', 'engine', 'engine', engine,
            'instance_id', instance, 'process', process, 'state', state, 'live', live,
            'summary', concat(coalesce(process, 'a process'),
                ' version ' || (item->'seen'->>'version'),
                ', instance ', instance, case when not root then ' (called)' end, ': ', state,
                case when running and not live then concat(
                    case when (item->>'incident')::boolean then ' with an incident' end,
                    ', as last recorded') end),
            'waits', (
                select coalesce(jsonb_agg(jsonb_strip_nulls(to_jsonb(w) - '{engine, instance}'::text[])
                    || jsonb_build_object('summary', concat(
                        case kind when 'listens' then 'listens at ' else 'waits at ' end, element,
                        case kind when 'job' then format(' for the job %s', name)
                                  when 'user_task' then format(' for the user task %s', id)
                                  when 'call' then ' for the process that it called'
                                  when 'message' then ' for the message ' || name
                                  when 'listens' then ' for the message ' || name end,
                        ' with key ' || key,
                        case when incident is not null then ', with an incident' end))), '[]')
                from lockstep.instance_waits(jsonb_build_array(item)) as w)))
        from lockstep.instance_states($2)),
        '[{"lane": "engine", "summary": "no instance is known"}]')
$$;
