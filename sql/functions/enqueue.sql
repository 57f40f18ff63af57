-- What applications and handlers call to send something if, and only if, they commit.

create or replace function lockstep.raise_bad_argument(p_what text, p_rule text)
returns text language plpgsql
as $$
begin
    raise exception using errcode = '22023', message = format('%s must %s', p_what, p_rule);
end
$$;

-- These two are inlined into their callers, so a good value costs next to nothing.
create or replace function lockstep.checked_name(p_value text, p_what text)
returns text language sql
as $$
    select case when length($1) between 1 and 255 then $1
                else lockstep.raise_bad_argument($2, 'have 1 to 255 characters') end
$$;

create or replace function lockstep.checked_option(p_value text, p_what text)
returns text language sql
as $$ select case when $1 is not null then lockstep.checked_name($1, $2) end $$;

-- The traceparent of the work that a handler runs for, or the one that an application has set.
create or replace function lockstep.correlation_id()
returns text language sql stable
as $$
    select nullif(left(current_setting('lockstep.traceparent', true), 55), '')
$$;

-- Held exclusively by an outbox daemon while it sleeps.
create or replace function lockstep.outbox_doze_lock()
returns bigint language sql immutable
as $$ select 7813573191509304688 $$;

-- NOTIFY makes commits across the whole cluster take turns, so only a sleeper is notified.
create or replace function lockstep.wake_outbox()
returns boolean language sql
as $$
    select pg_try_advisory_xact_lock_shared(lockstep.outbox_doze_lock())
        or pg_notify('lockstep_outbox', '') is null
$$;

-- All that the usual event has no need of. Returns the id of an earlier one with this dedupe_key.
create or replace function lockstep.prepare_event(
    p_id uuid, p_kind text, p_target text, p_name text, p_key text, p_payload jsonb,
    p_dedupe_key text, p_not_before timestamptz)
returns uuid language plpgsql
as $$
declare
    v_scope text;
    v_earlier uuid;
begin
    if octet_length(p_payload::text) > 2097152 then
        perform lockstep.raise_bad_argument(
            case p_kind when 'publish' then 'the payload' else 'the variables' end,
            format('fit the limit of 2 MiB as JSON, not take %s bytes', octet_length(p_payload::text)));
    elsif p_kind <> 'publish' and jsonb_typeof(p_payload) <> 'object' then
        perform lockstep.raise_bad_argument('the variables',
            format('be a JSON object, not a JSON %s', jsonb_typeof(p_payload)));
    elsif not isfinite(p_not_before) then
        perform lockstep.raise_bad_argument('not_before', 'be a finite time');
    end if;
    if p_dedupe_key is not null then
        v_scope := md5(array[p_kind, p_target, p_name]::text);
        insert into lockstep.outbox_keys (scope, dedupe_key, event_id)
        values (v_scope, lockstep.checked_name(p_dedupe_key, 'dedupe_key'), p_id)
        on conflict do nothing;
        if not found then
            select event_id into v_earlier from lockstep.outbox_keys
            where scope = v_scope and dedupe_key = p_dedupe_key;
        end if;
    end if;
    -- A caller may wait for what follows from its command.
    if current_setting('lockstep.command', true) <> '' then
        insert into lockstep.command_events (command_id, event_id, target, key)
        values ((current_setting('lockstep.command')::text[])[1]::uuid, coalesce(v_earlier, p_id),
            p_target, p_key)
        on conflict do nothing;
    end if;
    return v_earlier;
end
$$;

-- It takes no lock on the key: that would deadlock applications, and fill the lock table.
-- PL/pgSQL sets up each expression anew in each transaction, so there are few.
create or replace function lockstep.enqueue(
    p_kind text, p_target text, p_name text, p_key text, p_business_id text, p_tenant text,
    p_options jsonb, p_payload jsonb, p_ttl interval, p_dedupe_key text, p_not_before timestamptz)
returns text language plpgsql
as $$
declare
    v_id uuid := gen_random_uuid();
    v_now timestamptz := clock_timestamp();
    v_payload text := coalesce(p_payload::text, '{}');
    v_earlier uuid;
begin
    if octet_length(v_payload) > 2097152 or not starts_with(v_payload, '{') or p_dedupe_key is not null
        or p_not_before is not null or current_setting('lockstep.command', true) <> ''
    then
        v_earlier := lockstep.prepare_event(v_id, p_kind, p_target, p_name, p_key, p_payload,
            p_dedupe_key, p_not_before);
        if v_earlier is not null then
            return v_earlier;
        end if;
    end if;
    insert into lockstep.outbox_queue (id, enqueued_at, not_before, due_at, expires_at, target, key,
        kind, name, business_id, tenant, correlation_id, options, payload)
    values (v_id, v_now, p_not_before, greatest(v_now, p_not_before),
        greatest(v_now, p_not_before) + p_ttl, p_target, p_key, p_kind, p_name, p_business_id,
        p_tenant, lockstep.correlation_id(), p_options, v_payload);
    return case when lockstep.wake_outbox() is not null then v_id::text end;
end
$$;

create or replace function lockstep.engine_target(p_engine text)
returns text language sql
as $$ select 'engine:' || coalesce(lockstep.checked_option($1, 'engine'), 'default') $$;

create or replace function lockstep.start_process(
    process text, business_id text, variables jsonb default '{}', version integer default null,
    message text default null, dedupe_key text default null, not_before timestamptz default null,
    engine text default null, tenant text default null)
returns text language plpgsql
as $$
begin
    if version < 1 or version is not null and message is not null then
        perform lockstep.raise_bad_argument('version', 'be 1 or more, and not come with message');
    end if;
    return lockstep.enqueue('start', lockstep.engine_target(engine),
        lockstep.checked_name(process, 'process'), lockstep.checked_name(business_id, 'business_id'),
        business_id, lockstep.checked_option(tenant, 'tenant'),
        case when version is not null then jsonb_build_object('version', version)
             when message is not null
                 then jsonb_build_object('message', lockstep.checked_name(message, 'message')) end,
        variables, null, dedupe_key, not_before);
end
$$;

create or replace function lockstep.send_message(
    name text, correlation_key text, variables jsonb default '{}', ttl interval default '1 hour',
    correlation_variable text default null, business_id text default null,
    dedupe_key text default null, not_before timestamptz default null, engine text default null,
    tenant text default null)
returns text language plpgsql
as $$
begin
    if ttl not between '1 second' and '365 days' then
        perform lockstep.raise_bad_argument('ttl', 'be from 1 second to 365 days');
    end if;
    return lockstep.enqueue('message', lockstep.engine_target(engine),
        lockstep.checked_name(name, 'name'),
        lockstep.checked_name(correlation_key, 'correlation_key'),
        coalesce(lockstep.checked_option(business_id, 'business_id'), correlation_key),
        lockstep.checked_option(tenant, 'tenant'),
        case when correlation_variable is not null then jsonb_build_object('variable',
            lockstep.checked_name(correlation_variable, 'correlation_variable')) end,
        variables, coalesce(ttl, '1 hour'), dedupe_key, not_before);
end
$$;

create or replace function lockstep.cancel_process(
    process text, business_id text, dedupe_key text default null,
    not_before timestamptz default null, engine text default null, tenant text default null)
returns text language plpgsql
as $$
begin
    return lockstep.enqueue('cancel', lockstep.engine_target(engine),
        lockstep.checked_name(process, 'process'), lockstep.checked_name(business_id, 'business_id'),
        business_id, lockstep.checked_option(tenant, 'tenant'), null, null, null, dedupe_key,
        not_before);
end
$$;

create or replace function lockstep.complete_user_task(
    task_id text, variables jsonb default '{}', business_id text default null,
    dedupe_key text default null, not_before timestamptz default null, engine text default null,
    tenant text default null)
returns text language plpgsql
as $$
begin
    return lockstep.enqueue('user_task', lockstep.engine_target(engine), null,
        lockstep.checked_name(task_id, 'task_id'),
        lockstep.checked_option(business_id, 'business_id'),
        lockstep.checked_option(tenant, 'tenant'), null, variables, null, dedupe_key, not_before);
end
$$;

create or replace function lockstep.publish(
    destination text, event_type text, key text, payload jsonb default '{}',
    business_id text default null, dedupe_key text default null,
    not_before timestamptz default null)
returns text language plpgsql
as $$
begin
    return lockstep.enqueue('publish',
        'destination:' || lockstep.checked_name(destination, 'destination'),
        lockstep.checked_name(event_type, 'event_type'), lockstep.checked_name(key, 'key'),
        coalesce(lockstep.checked_option(business_id, 'business_id'), key), null, null, payload,
        null, dedupe_key, not_before);
end
$$;
