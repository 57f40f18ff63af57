-- Commands that arrive over HTTP, and their callers' waits.

-- Whether the handler is to run. A repeat waits here for the first call to end.
create or replace function lockstep.open_command(
    p_name text, p_caller text, p_key text, p_business_id text, p_request jsonb)
returns boolean language plpgsql
as $$
declare
    v_id uuid;
begin
    insert into lockstep.command_records (type, caller, idempotency_key, business_id, request,
        correlation_id)
    values (p_name, p_caller, p_key, p_business_id, p_request, lockstep.correlation_id())
    on conflict do nothing returning id into v_id;
    perform set_config('lockstep.command', array[v_id::text, p_business_id]::text, true),
        set_config('lockstep.notes', format('"command":"%s"', v_id), true);
    return v_id is not null;
end
$$;

-- Volatile, so that it sees the row that the same statement has just made.
create or replace function lockstep.command_context(p_name text, p_caller text, p_key text)
returns lockstep.command language plpgsql
set enable_seqscan = off
as $$
begin
    return (select row(id, type, caller, idempotency_key, business_id, request)::lockstep.command
            from lockstep.command_records
            where type = p_name and idempotency_key = p_key and caller = p_caller);
end
$$;

-- Stores the answer. Returns the wait's token, if there is to be one.
create or replace function lockstep.close_command(
    p_name text, p_caller text, p_key text, p_wait text, p_response jsonb)
returns text language plpgsql
set enable_seqscan = off
as $$
declare
    v_id uuid;
    v_token uuid;
begin
    update lockstep.command_records set response = coalesce(p_response, '{}')
    where type = p_name and idempotency_key = p_key and caller = p_caller returning id into v_id;
    if p_wait is not null then
        insert into lockstep.waits (command_id, command, mode, result)
        values (v_id, p_name, p_wait, coalesce(p_response, '{}')) returning token into v_token;
    end if;
    return v_token;
end
$$;

-- As lockstep.settle_job, for a command that has come before, or that failed.
create or replace function lockstep.settle_command(
    p_name text, p_caller text, p_key text, p_business_id text, p_request text, p_wait text,
    p_sqlstate text, p_message text, p_detail text, p_context text,
    out token text, out outcome text, out variables jsonb, out error_code text,
    out error_message text, out result text, out reference bigint)
language plpgsql
set enable_seqscan = off
as $$
declare
    v_command lockstep.command_records;
begin
    perform lockstep.commit_durably();
    update lockstep.command_records set replays = replays + 1
    where type = p_name and idempotency_key = p_key and caller = p_caller returning * into v_command;
    if found and v_command.request <> p_request::jsonb then
        result := 'foreign';
    elsif found then
        select w.token into token from lockstep.waits w where w.command_id = v_command.id;
        outcome := 'complete';
        variables := v_command.response;
        result := 'replayed';
    elsif p_sqlstate is not null then
        reference := lockstep.record_failure('command', '', p_name, p_business_id, p_sqlstate,
            p_message, p_detail, p_context, 0);
        result := 'failed';
    end if;
end
$$;

create or replace function lockstep.describe_wait(w lockstep.waits)
returns json language sql stable
as $$
    select json_build_object('token', w.token, 'command', w.command, 'state', w.state,
        'result', w.result, 'taskId', w.task_id, 'element', w.element, 'instanceId', w.instance_id)
$$;

-- The inbox's look: the waits that callers have just joined, as they stand, and the answers since
-- its last look. The last row is the number to pass next time.
create or replace function lockstep.follow_waits(p_joined jsonb, p_seen bigint)
returns setof json language plpgsql
set enable_seqscan = off set jit = off
as $$
declare
    v_latest bigint := coalesce((select max(answer_number) from lockstep.waits), 0);
    v_token uuid;
    v_patience bigint;
begin
    if p_joined <> '{}' then
        -- No commit needs waiting for: a caller whose wish is lost gets "pending", and asks again.
        set local synchronous_commit = off;
        perform lockstep.answer_lock();
        -- Not a join: one that is planned while there are few waits reads them all.
        for v_token, v_patience in select key, value from jsonb_each_text(p_joined) loop
            update lockstep.waits
            set wanted_until = greatest(wanted_until, now() + v_patience * interval '1ms')
            where token = v_token and state = 'pending';
            return query select lockstep.describe_wait(w) from lockstep.waits w where token = v_token;
        end loop;
    end if;
    return query select lockstep.describe_wait(w) from lockstep.waits w
        where w.answer_number > p_seen and w.answer_number <= v_latest;
    return next to_json(v_latest);
end
$$;

-- Callers hold lockstep.answer_lock(), so that the numbers follow the order of commit.
create or replace function lockstep.answer_wait(
    p_token uuid, p_state text, p_task_id text default null, p_element text default null)
returns void language sql
as $$
    update lockstep.waits set state = $2, task_id = $3, element = $4, wanted_until = null,
        answered_at = clock_timestamp(), answer_number = nextval('lockstep.answer_numbers')
    where token = $1 and state = 'pending'
$$;

create or replace function lockstep.answer_lock()
returns void language sql
as $$ select pg_advisory_xact_lock(lockstep.outbox_doze_lock() + 2) $$;

-- Once all that a command enqueued is delivered, notes which process to watch.
create or replace function lockstep.aim_wait(w lockstep.waits)
returns void language plpgsql
as $$
declare
    e record;
    v_last lockstep.outbox_history;
    v_link lockstep.links;
begin
    for e in
        select h as past, h.status, c.event_id, c.target, c.key
        from lockstep.command_events c left join lockstep.outbox_history h on h.id = c.event_id
        where c.command_id = w.command_id order by c.position
    loop
        if e.status is null then
            perform from lockstep.outbox_queue q
            where q.target = e.target and q.key = e.key and q.siding = '' and q.holds_lane
                and q.id = e.event_id and q.due_at is null;
            if not found then
                return;
            end if;
        end if;
        if coalesce(e.status, 'dead') not in ('delivered', 'accepted') then
            v_last := null;
            exit;
        elsif (e.past).kind <> 'publish' then
            v_last := e.past;
        end if;
    end loop;
    -- Camunda 8 does not say whom a message reached, and on 7 it may have been a called instance.
    if v_last.kind = 'message' then
        select * into v_link from lockstep.links l
        where l.business_id = v_last.business_id and l.tenant is not distinct from v_last.tenant
            and v_last.target in ('engine:' || l.engine, 'engine:default')
            and (l.state = 'active' or l.instance_id = v_last.instance_id)
        order by l.instance_id = v_last.instance_id desc nulls last, l.started_at desc limit 1;
        if found and v_link.instance_id is null then
            return; -- its start is still on the way
        end if;
    end if;
    if coalesce(v_last.instance_id, v_link.instance_id) is null
        and v_last.kind is distinct from 'user_task'
    then
        perform lockstep.answer_wait(w.token, 'undelivered');
        return;
    end if;
    update lockstep.waits
    set engine = coalesce(v_link.engine, substr(v_last.target, length('engine:') + 1)),
        instance_id = coalesce(v_link.instance_id, v_last.instance_id),
        completed_task = case when v_last.kind = 'user_task' then v_last.key end,
        -- The engine's clock may be behind ours. After a message, though, only the time tells a
        -- new task from an old one.
        tasks_since = lockstep.milliseconds(w.created_at - 'epoch'::timestamptz)
            - case v_last.kind when 'message' then 100 else 60000 end
    where token = w.token;
end
$$;

-- The reconciler's look: the waits for which the engine must be asked.
create or replace function lockstep.open_waits()
returns table (token uuid, engine text, instance_id text, completed_task text, tasks_since bigint,
               mode text)
language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_material = off set jit = off
as $$
begin
    -- An idle host asks ten times a second.
    if not exists (select from lockstep.waits w where w.wanted_until is not null) then
        return;
    end if;
    perform lockstep.answer_lock();
    update lockstep.waits w set wanted_until = null where w.wanted_until < now();
    perform lockstep.aim_wait(w) from lockstep.waits w
    where w.wanted_until >= now() and w.engine is null;
    return query select w.token, w.engine, w.instance_id, w.completed_task, w.tasks_since, w.mode
        from lockstep.waits w where w.wanted_until >= now() and w.engine is not null;
end
$$;

-- What the engine has shown. A task that was handed out before this command came is not new,
-- and neither is one that it completed, however long a lagging search still shows it as open.
create or replace function lockstep.store_sightings(p_sightings jsonb)
returns void language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_material = off set jit = off
as $$
declare
    s record;
    v_task record;
begin
    perform lockstep.answer_lock();
    for s in select * from jsonb_to_recordset(p_sightings)
        as (token uuid, instance text, since bigint, tasks jsonb, state text)
    loop
        if s.instance is not null then
            update lockstep.waits set instance_id = s.instance, tasks_since = s.since
            where token = s.token;
        end if;
        select task.* into v_task
        from jsonb_to_recordset(s.tasks) as task (id text, element text, created bigint),
            lockstep.waits w
        where w.token = s.token
            and not exists (select from lockstep.command_events c
                            where c.command_id = w.command_id and c.key = task.id)
            and not exists (select from lockstep.waits earlier
                            where earlier.task_id = task.id and earlier.engine = w.engine
                                and earlier.answered_at < w.created_at)
        order by task.created limit 1;
        if found then
            perform lockstep.answer_wait(s.token, 'user_task', v_task.id, v_task.element);
        elsif s.state is not null then
            perform lockstep.answer_wait(s.token, s.state);
        end if;
    end loop;
end
$$;
