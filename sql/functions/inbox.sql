-- Events that arrive: storing them, running their handlers once and in order, and repairs.

-- Events with the same key run in order.
create or replace function lockstep.inbox_key(
    p_business_id text, p_correlation_key text, p_event_id text)
returns text language sql immutable
as $$ select coalesce('b' || $1, 'c' || $2, 'e' || $3) $$;

-- Keeps hosts and operators off one key at the same time. False if another has it.
create or replace function lockstep.inbox_lock_key(p_source text, p_key text)
returns boolean language sql
as $$ select pg_try_advisory_xact_lock(hashtextextended($1 || ' ' || $2, 0)) $$;

-- Returns, in the order given, how often each had come before. A duplicate writes too, so that
-- its answer waits for standbys as the first one did. No id may be given twice.
create or replace function lockstep.inbox_store(p_events jsonb)
returns setof integer language plpgsql
as $$
declare
    e record;
begin
    perform lockstep.commit_durably();
    for e in
        with stored as (
            insert into lockstep.inbox_records as r (source, event_id, event_type, business_id,
                correlation_key, correlation_id, status, detail, forward, body, unreadable)
            select source, event_id, event_type, business_id, correlation_key, correlation_id,
                case when problem is null then 'pending' else 'dead' end, problem, forward,
                decode(body, 'base64'), problem is not null
            from jsonb_to_recordset(p_events) as (source text, event_id text, event_type text,
                business_id text, correlation_key text, correlation_id text, problem text,
                forward jsonb, body text)
            on conflict (source, event_id) do update set duplicates = r.duplicates + 1
            returning position, duplicates, source, event_id, unreadable, detail,
                lockstep.inbox_key(business_id, correlation_key, event_id) as key
        ), queued as (
            insert into lockstep.inbox_queue (position, due_at, source, key, event_id)
            select position, now(), source, key, event_id from stored
            where duplicates = 0 and not unreadable
        )
        select * from stored
    loop
        if e.unreadable and e.duplicates = 0 then
            perform lockstep.dead_letter(e.source, e.event_id, e.detail);
        end if;
        return next e.duplicates;
    end loop;
end
$$;

create or replace function lockstep.event_text(p_body bytea)
returns text language sql stable
as $$ select convert_from(substr($1, case when substr($1, 1, 3) = '\xefbbbf' then 4 else 1 end), 'UTF8') $$;

-- The first event of each key that is due, from where the last call stopped. It steps from key to
-- key, so a long line on one costs nothing. A last row without an event says where it stopped,
-- unless it has passed the last key.
create or replace function lockstep.due_events(
    p_source text, p_after text, p_room integer, p_held bigint[])
returns table (key text, "position" bigint, event_id text, business_id text, attempts integer,
               correlation_id text, body text)
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
declare
    v_head lockstep.inbox_queue;
    v_bytes bigint := 0;
begin
    key := p_after;
    for v_step in 1 .. 2000 loop
        select * into v_head from lockstep.inbox_queue q
        where q.source = p_source and q.key > due_events.key collate "C"
        order by q.key, q.position limit 1;
        if not found then
            return;
        end if;
        key := v_head.key;
        continue when (v_head.due_at <= now() and v_head.position <> all (p_held)) is not true;
        select r.position, r.event_id, r.business_id, r.attempts, r.correlation_id,
            encode(r.body, 'base64')
        into "position", event_id, business_id, attempts, correlation_id, body
        from lockstep.inbox_records r where r.source = p_source and r.event_id = v_head.event_id;
        return next;
        p_room := p_room - 1;
        v_bytes := v_bytes + octet_length(body);
        exit when p_room = 0 or v_bytes > 16777216;
    end loop;
    return query select due_events.key, null::bigint, null, null, null::integer, null, null;
end
$$;

-- Whether the handler is to run.
create or replace function lockstep.take_event(p_source text, p_key text, p_position bigint)
returns boolean language plpgsql
set enable_seqscan = off
as $$
begin
    if not lockstep.inbox_lock_key(p_source, p_key) then
        return false;
    end if;
    delete from lockstep.inbox_queue
    where source = p_source and key = p_key and position = p_position and due_at <= now();
    return found;
end
$$;

create or replace function lockstep.event_context(p_source text, p_event_id text)
returns lockstep.event language plpgsql stable
set enable_seqscan = off
as $$
begin
    return (select row(event_id, source, event_type, business_id, correlation_key,
                lockstep.event_text(body)::jsonb, received_at, attempts)::lockstep.event
            from lockstep.inbox_records where source = p_source and event_id = p_event_id);
end
$$;

-- After the handler: while the record is locked, a duplicate of it would hold up the whole inbox.
create or replace function lockstep.finish_event(
    p_source text, p_event_id text, p_outcome text, p_reason text)
returns text language plpgsql
set enable_seqscan = off
as $$
begin
    update lockstep.inbox_records set detail = p_reason, finished_at = clock_timestamp(),
        status = case p_outcome when 'ignore' then 'ignored' else 'processed' end
    where source = p_source and event_id = p_event_id;
    return null;
end
$$;

-- The handler of a source that has "message" in place of "sql".
create or replace function lockstep.forward_event(p_event lockstep.event)
returns void language plpgsql
as $$
declare
    v_forward jsonb := (select forward from lockstep.inbox_records
                        where source = p_event.source and event_id = p_event.event_id);
begin
    perform lockstep.send_message(v_forward->>'message',
        coalesce(p_event.correlation_key, p_event.business_id), p_event.body,
        (v_forward->>'ttl')::bigint * interval '1ms', v_forward->>'correlation_variable',
        p_event.business_id, engine => v_forward->>'engine');
end
$$;

-- As lockstep.settle_job, for an event that was not taken, or that failed.
create or replace function lockstep.settle_event(
    p_source text, p_key text, p_position bigint, p_event_id text, p_sqlstate text,
    p_message text, p_detail text, p_context text, p_retries integer, p_delay bigint, p_spends boolean,
    out types text, out outcome text, out variables jsonb, out error_code text,
    out error_message text, out result text, out reference bigint)
language plpgsql
set enable_seqscan = off
as $$
declare
    v_business_id text;
    v_correlation_id text;
begin
    perform from lockstep.inbox_queue
    where source = p_source and key = p_key and position = p_position and due_at <= now()
    for update skip locked;
    if not found or not lockstep.inbox_lock_key(p_source, p_key) then
        result := 'elsewhere';
    elsif p_sqlstate is not null then
        update lockstep.inbox_queue
        set due_at = case when p_retries > 0 then now() + p_delay * interval '1ms' end
        where source = p_source and key = p_key and position = p_position;
        update lockstep.inbox_records
        set status = case when p_retries > 0 then 'pending' else 'dead' end,
            attempts = attempts + p_spends::integer,
            detail = format('SQLSTATE %s: %s', p_sqlstate, p_message)
        where source = p_source and event_id = p_event_id
        returning business_id, correlation_id into v_business_id, v_correlation_id;
        reference := lockstep.record_failure('inbox', p_event_id, p_source, v_business_id,
            p_sqlstate, p_message, p_detail, p_context, p_retries, v_correlation_id);
        if p_retries = 0 then
            perform lockstep.dead_letter(p_source, p_event_id,
                'its handler failed with SQLSTATE ' || p_sqlstate);
        end if;
        result := 'failed';
    end if;
end
$$;

create or replace view lockstep.inbox_events as
select position, source, event_id, event_type, business_id, correlation_key, body, status, detail,
    attempts, duplicates, received_at, finished_at, correlation_id
from lockstep.inbox_records;

-- Why an unfinished event waits, and how many it holds back.
create or replace function lockstep.inbox_explain(
    p_event lockstep.inbox_events, out why text, out blocks bigint)
language sql stable
as $$
    with lane as (
        select * from lockstep.inbox_queue
        where source = p_event.source and key =
            lockstep.inbox_key(p_event.business_id, p_event.correlation_key, p_event.event_id)
    )
    select case
        when own.position is null then 'it cannot be read: look at it, and skip it'
        when head.position < own.position then format('it is behind %s', head.event_id)
        when own.due_at is null then 'it waits for an operator: retry or skip it'
        when own.due_at > now() then format('it is tried again at %s', own.due_at)
        else 'it is due: it runs now, or no daemon does, or its handler is unusable' end,
        case when head.position = own.position then (select count(*) - 1 from lane) else 0 end
    from (select) as one
        left join lane as own on own.position = p_event.position
        left join (select * from lane order by position limit 1) as head on true
$$;

-- Does 'retry' or 'skip' and leaves an audit row. Returns NULL, or why it does not apply.
create or replace function lockstep.inbox_repair(
    p_action text, p_event lockstep.inbox_events, p_operator text, p_reason text)
returns text language plpgsql
as $$
declare
    v_key text := lockstep.inbox_key(p_event.business_id, p_event.correlation_key, p_event.event_id);
    v_status text;
begin
    if not lockstep.inbox_lock_key(p_event.source, v_key) then
        return 'its key is being handled';
    end if;
    select status into v_status from lockstep.inbox_records
    where source = p_event.source and event_id = p_event.event_id for update;
    if p_action = 'skip' and v_status in ('pending', 'dead') then
        delete from lockstep.inbox_queue
        where source = p_event.source and key = v_key and position = p_event.position;
        update lockstep.inbox_records
        set status = 'skipped', detail = 'by an operator: ' || p_reason, finished_at = now()
        where source = p_event.source and event_id = p_event.event_id;
    elsif p_action = 'retry' and v_status = 'dead' then
        update lockstep.inbox_queue set due_at = now()
        where source = p_event.source and key = v_key and position = p_event.position;
        if not found then
            return 'it cannot be read';
        end if;
        update lockstep.inbox_records set status = 'pending', attempts = 0
        where source = p_event.source and event_id = p_event.event_id;
    else
        return format('it is %s', v_status);
    end if;
    insert into lockstep.operator_actions (operator, action, subject, business_id, reason)
    values (p_operator, 'inbox ' || p_action, p_event.event_id, p_event.business_id, p_reason);
    return null;
end
$$;
