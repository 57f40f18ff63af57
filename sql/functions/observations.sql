-- What the engines show of instances.

create or replace view lockstep.instances as
select business_id, process, instance_id, engine, tenant,
    case when state = 'active' and missing_since is not null then 'missing' else state end as state,
    event_id, started_at, incident and state = 'active' as incident,
    case when state = 'active' then waiting end as waiting, observed_at, ended_at
from lockstep.links where instance_id is not null;

-- For an instance whose start has no record here. False if it is linked already.
create or replace function lockstep.link_instance(
    p_engine text, p_process text, p_business_id text, p_instance_id text,
    p_tenant text default null, p_event_id uuid default null)
returns boolean language plpgsql
as $$
begin
    perform lockstep.outbox_lock();
    -- A second instance of one start gets an id of its own.
    insert into lockstep.links (event_id, position, engine, process, business_id, tenant, instance_id)
    select case when p_event_id is null
                    or exists (select from lockstep.links where event_id = p_event_id)
                then gen_random_uuid() else p_event_id end,
        0, p_engine, p_process, p_business_id, p_tenant, p_instance_id
    where not exists (select from lockstep.links
                      where instance_id = p_instance_id and engine = p_engine);
    return found;
end
$$;

-- "newest" is the start of the latest instance that the engine shows; it is absent if the engine
-- shows nothing. Returns false if an instance should show by now, and the engine's view has not
-- reached it: then that view is too old, or too narrow, to judge by.
create or replace function lockstep.store_observations(p_task jsonb, p_ids jsonb, p_seen jsonb)
returns boolean language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
    v_newest timestamptz := to_timestamp((p_task->>'newest')::bigint / 1000.0);
    v_behind boolean;
begin
    with asked as materialized (
        select l.event_id, l.started_at, l.missing_since, seen.state,
            coalesce(seen.incident, false) as incident, seen.waiting,
            seen.state is null and v_newest is not null
                and (l.observed_at is not null or l.started_at < v_newest) as missing,
            (l.state, l.incident, l.waiting, l.observed_at is null, l.missing_since is null)
                is distinct from (seen.state, coalesce(seen.incident, false), seen.waiting, false, true)
                as differs
        from jsonb_array_elements_text(p_ids) as instance
            join lockstep.links l on l.instance_id = instance and l.engine = p_task->>'engine'
                and l.state = 'active',
            jsonb_to_record(coalesce(p_seen->instance, '{}'))
                as seen (state text, incident boolean, waiting text[])
    ), changed as (
        -- The outbox may hold some, and must never wait for us while we wait for it.
        select asked.* from asked join lockstep.links l using (event_id)
        where l.state = 'active' and (asked.state is not null and asked.differs or asked.missing
            and coalesce(asked.missing_since < now() - interval '1 hour', true))
        for no key update of l skip locked
    ), written as (
        update lockstep.links l
        set state = coalesce(c.state, l.state), incident = c.incident, waiting = c.waiting,
            observed_at = now(), ended_at = case when c.state <> 'active' then now() end,
            missing_since = case when c.missing then coalesce(c.missing_since, now()) end,
            forgotten = c.missing and c.missing_since is not null
        from changed c where l.event_id = c.event_id
    )
    select bool_or(state is null and not missing
        and started_at < now() - greatest(lockstep.span(p_task, 'grace') / 2, '1s'))
    into v_behind from asked;
    return v_behind is not true;
end
$$;

create or replace function lockstep.observe_instances(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
begin
    if p_answer is not null
        and not lockstep.store_observations(p_task, p_state#>'{about,instances}', p_answer->'instances')
    then
        return jsonb_build_object('problem', 'it does not show instances that it has started: '
            'its search is behind, or a permission is missing');
    end if;
    return (
        select jsonb_build_object('after', max(event_id::text collate "C"), 'instances', count(*),
            'question', 'instances', 'about', jsonb_build_object(
                'instances', jsonb_agg(distinct instance_id),
                'occupied', coalesce(p_answer->'occupied', '{}')))
        from (select event_id, instance_id from lockstep.links
              where state = 'active' and not forgotten and instance_id is not null
                  and engine = p_task->>'engine'
                  and event_id > coalesce(p_state->>'after', repeat('0', 32))::uuid
              order by event_id limit 500) as batch
        having count(*) > 0);
end
$$;

-- The processes whose running instances are to be listed in this pass.
create or replace function lockstep.choose_listings(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    if p_state is not null then
        return null;
    end if;
    delete from lockstep.unlinked_instances
    where event_id is null and not p_task->'processes' ? process
        or not p_task->'targets' ? ('engine:' || engine);
    return jsonb_build_object('listings', (
        select coalesce(jsonb_object_agg(process, true), '{}') from (
            select jsonb_object_keys(p_task->'processes') where (p_task->>'full')::boolean
            union
            select process from lockstep.links where (p_task->>'full')::boolean
                and state = 'active' and not forgotten and instance_id is not null
            union
            select process from lockstep.unlinked_instances
            union
            select process from lockstep.finding_records
            where resolved_at is null and status = 'suspected' and kind = 'no_instance'
                and noticed_at <= now() - lockstep.span(p_task, 'grace')) as wanted (process)));
end
$$;

-- Goes through a process's running instances, page by page, and asks who started those that have
-- no link.
create or replace function lockstep.list_instances(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
    v_engine text := p_task->>'engine';
    v_pass bigint := p_task->>'pass';
    v_next jsonb := p_state->'next';
    v_new jsonb;
begin
    if p_state->>'question' = 'running' then
        update lockstep.links l set forgotten = false, missing_since = null
        from jsonb_object_keys(p_answer->'instances') as instance
        where l.instance_id = instance and l.engine = v_engine and l.forgotten;
        with noted as (
            insert into lockstep.unlinked_instances (pass, engine, instance_id, process, business_id)
            select v_pass, v_engine, key, p_task->>'process', left(value, 255)
            from jsonb_each_text(p_answer->'instances')
            where not exists (select from lockstep.links where instance_id = key and engine = v_engine)
            on conflict (engine, instance_id) do update set pass = excluded.pass
            returning instance_id, event_id
        )
        select jsonb_agg(instance_id) into v_new from noted where event_id is null;
        v_next := p_answer->'next';
        if v_new is not null then
            return jsonb_strip_nulls(
                jsonb_build_object('next', v_next, 'question', 'markers', 'about', v_new));
        end if;
    elsif p_state->>'question' = 'markers' then
        update lockstep.unlinked_instances set event_id = value from jsonb_each_text(p_answer)
        where engine = v_engine and instance_id = key
            and value ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$';
    end if;
    if p_state is null or v_next is not null then
        return jsonb_strip_nulls(jsonb_build_object('question', 'running',
            'about', jsonb_build_object('process', p_task->'process', 'from', v_next)));
    end if;
    delete from lockstep.unlinked_instances
    where process = p_task->>'process' and engine = v_engine and pass < v_pass;
    insert into lockstep.follow_ups (kind, origin, subject)
    select 'start', l.engine, l.event_id
    from lockstep.unlinked_instances u join lockstep.links l on l.event_id = u.event_id::uuid
    where u.process = p_task->>'process' and u.engine = v_engine and l.instance_id <> u.instance_id
    on conflict do nothing;
    return null;
end
$$;
