-- How events move through their lanes. Callers hold lockstep.outbox_lock(), so nothing here races
-- with anything but new rows.

-- Hosts and operators take turns with the bookkeeping; the sending happens outside it.
create or replace function lockstep.outbox_lock()
returns void language sql
as $$ select pg_advisory_xact_lock(lockstep.outbox_doze_lock() + 1) $$;

-- Wakes the next event. If that went to sleep no later than this one's place was checked, all
-- that must precede it were seen by that check, and a long lane need not be searched again.
create or replace function lockstep.outbox_wake_next(p_event lockstep.outbox_queue)
returns void language plpgsql
as $$
declare
    v_next record;
begin
    select q.ctid, q.asleep into v_next from lockstep.outbox_queue q
    where q.target = p_event.target and q.key = p_event.key and q.siding = p_event.siding
        and q.position > p_event.position
    order by q.position limit 1;
    if v_next.asleep then
        update lockstep.outbox_queue q
        set asleep = false, due_at = greatest(clock_timestamp(), q.not_before),
            cleared = p_event.holds_lane and q.round <= p_event.round, round = p_event.round
        where q.ctid = v_next.ctid;
    end if;
end
$$;

-- The row as it is now, with its address, which is good until it is next changed.
create or replace function lockstep.outbox_find(
    p_target text, p_key text, p_siding text, p_position bigint)
returns table (address tid, event lockstep.outbox_queue) language sql stable
as $$
    select q.ctid, q from lockstep.outbox_queue q
    where q.target = $1 and q.key = $2 and q.siding = $3 and q.position = $4
$$;

create or replace function lockstep.outbox_finish(
    p_address tid, p_status text, p_detail text, p_instance_id text default null)
returns void language plpgsql
as $$
declare
    e lockstep.outbox_queue;
begin
    delete from lockstep.outbox_queue where ctid = p_address returning * into e;
    insert into lockstep.outbox_history (position, id, enqueued_at, not_before, expires_at, target,
        key, kind, name, business_id, tenant, options, payload, status, detail, attempts, doubts,
        instance_id, correlation_id)
    values (e.position, e.id, e.enqueued_at, e.not_before, e.expires_at, e.target, e.key, e.kind,
        e.name, e.business_id, e.tenant, e.options, e.payload, p_status, p_detail, e.attempts,
        e.doubts, p_instance_id, e.correlation_id);
    if e.kind = 'start' and p_status <> 'delivered' then
        delete from lockstep.links where event_id = e.id;
    end if;
    perform lockstep.outbox_wake_next(e);
end
$$;

create or replace function lockstep.outbox_shunt(
    p_address tid, p_siding text, p_status text, p_due_at timestamptz)
returns void language plpgsql
as $$
declare
    v_before lockstep.outbox_queue;
begin
    select * into v_before from lockstep.outbox_queue where ctid = p_address;
    update lockstep.outbox_queue
    set siding = p_siding, status = p_status, due_at = p_due_at, sending = false,
        holds_lane = false, asleep = false, cleared = false
    where ctid = p_address;
    perform lockstep.outbox_wake_next(v_before);
end
$$;

-- The siding of messages that have no receiver yet.
create or replace function lockstep.message_siding(p_name text)
returns text language sql immutable
as $$ select 'message ' || md5($1) $$;

-- Lets the cancellations of a lane pass an event that waits for a person.
create or replace function lockstep.outbox_free_cancels(p_target text, p_key text)
returns void language plpgsql
as $$
declare
    v_position bigint;
begin
    for v_position in
        select c.position from lockstep.outbox_queue c
        where c.target = p_target and c.key = p_key and c.siding = '' and c.kind = 'cancel'
            and c.asleep
            -- Past a start that may have arrived, it would find nothing to cancel and be used up.
            and not exists (
                select from lockstep.outbox_queue s
                where s.target = p_target and s.key = p_key and s.siding = '' and s.holds_lane
                    and s.kind = 'start' and s.name = c.name
                    and (s.doubts > 0 or s.progress is not null))
    loop
        perform lockstep.outbox_shunt(address, 'cancel', 'pending', clock_timestamp())
        from lockstep.outbox_find(p_target, p_key, '', v_position);
    end loop;
end
$$;

-- Withdraws the starts that a cancellation has caught up with.
create or replace function lockstep.outbox_withdraw_starts(p_cancel lockstep.outbox_queue)
returns boolean language plpgsql
as $$
declare
    v_position bigint;
begin
    for v_position in
        select q.position from lockstep.outbox_queue q
        where q.target = p_cancel.target and q.key = p_cancel.key and q.siding = ''
            and q.position < p_cancel.position and q.kind = 'start' and q.name = p_cancel.name
            and q.tenant is not distinct from p_cancel.tenant
            and not q.sending and q.doubts = 0 and q.progress is null
    loop
        perform lockstep.outbox_finish(address, 'skipped', 'cancelled before it left')
        from lockstep.outbox_find(p_cancel.target, p_cancel.key, '', v_position);
    end loop;
    return found;
end
$$;

-- Whether a due event may be sent now. If not, it is put where it has to wait.
create or replace function lockstep.outbox_admit(
    p_address tid, e lockstep.outbox_queue, p_round bigint)
returns boolean language plpgsql
as $$
declare
    v_busy boolean;
begin
    if not e.cleared then
        perform from lockstep.outbox_queue q
        where q.target = e.target and q.key = e.key and q.siding = e.siding
            and q.position < e.position
        order by q.position desc limit 1;
        if found then
            update lockstep.outbox_queue set asleep = true, due_at = expires_at, round = p_round
            where ctid = p_address;
            if e.kind = 'cancel' then
                perform from lockstep.outbox_queue q
                where q.target = e.target and q.key = e.key and q.siding = '' and q.holds_lane
                    and q.due_at is null;
                if found then
                    perform lockstep.outbox_free_cancels(e.target, e.key);
                end if;
            end if;
            return false;
        end if;
    end if;
    -- A later event may hold the lane, if this one's transaction committed late.
    select q.sending into v_busy from lockstep.outbox_queue q
    where q.target = e.target and q.key = e.key and q.siding = e.siding and q.holds_lane;
    -- A start also stays behind a cancellation that has passed a dead event.
    if not found and e.kind = 'start' then
        select q.sending into v_busy from lockstep.outbox_queue q
        where q.target = e.target and q.key = e.key and q.siding = 'cancel'
            and q.position < e.position
        order by q.position limit 1;
    end if;
    if found then
        update lockstep.outbox_queue
        set due_at = clock_timestamp() + case when v_busy then interval '20ms' else '1s' end
        where ctid = p_address;
        return false;
    end if;
    if e.kind = 'message' and e.siding = '' then
        perform from lockstep.outbox_queue q
        where q.target = e.target and q.key = e.key and q.siding = lockstep.message_siding(e.name)
        order by q.position desc limit 1;
        if found then
            perform lockstep.outbox_shunt(p_address, lockstep.message_siding(e.name), 'waiting',
                clock_timestamp());
            return false;
        end if;
    end if;
    return true;
end
$$;
