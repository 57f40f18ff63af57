-- The outbox daemon's transaction: it stores what became of some events, and claims more.

create or replace function lockstep.milliseconds(p_span interval)
returns bigint language sql immutable
as $$ select (date_part('epoch', $1) * 1000)::bigint $$;

-- For the times of outbox_queue, where an application can put one that cannot be subtracted.
create or replace function lockstep.milliseconds(p_from timestamptz, p_to timestamptz)
returns bigint language sql immutable
as $$
    select lockstep.milliseconds(case when isfinite($1) and isfinite($2) then $2 - $1
        when $2 > $1 then interval '365 days' when $2 <= $1 then interval '0' end)
$$;

-- Takes the lock that makes enqueuers notify. The round that follows finds what came before it.
create or replace function lockstep.outbox_doze(p_wanted boolean)
returns void language plpgsql
as $$
begin
    perform pg_advisory_unlock_all();
    -- A prepared transaction cannot notify, and would fail if it tried.
    if p_wanted and current_setting('max_prepared_transactions') = '0' then
        listen lockstep_outbox;
        perform set_config('lockstep.dozing',
            pg_try_advisory_lock(lockstep.outbox_doze_lock())::text, true);
    end if;
end
$$;

create or replace function lockstep.outbox_store(p_results jsonb)
returns void language plpgsql
as $$
declare
    r record;
    v_found record;
    e lockstep.outbox_queue;
    v_due_at timestamptz;
begin
    for r in select * from jsonb_to_recordset(p_results) as (
        target text, key text, siding text, position bigint, claims integer, status text,
        final boolean, delay bigint, detail text, attempts integer, doubts integer, progress jsonb,
        instance text, state text, link uuid, ended_link uuid)
    loop
        select * into v_found from lockstep.outbox_find(r.target, r.key, r.siding, r.position);
        e := v_found.event;
        -- Otherwise the lease ran out, and another daemon or an operator has taken over.
        continue when (e.sending and e.claims = r.claims) is not true;
        if r.link is not null then
            update lockstep.links set state = r.state,
                instance_id = coalesce(instance_id, r.instance),
                started_at = case when instance_id is null then now() else started_at end
            where event_id = r.link;
        end if;
        if r.ended_link is not null then
            update lockstep.links set state = 'ended' where event_id = r.ended_link;
        end if;
        if r.final then
            perform lockstep.outbox_finish(v_found.address, r.status, r.detail, r.instance);
            continue;
        end if;
        v_due_at := clock_timestamp() + r.delay * interval '1ms';
        update lockstep.outbox_queue
        set status = r.status, detail = r.detail, attempts = r.attempts, doubts = r.doubts,
            progress = r.progress, due_at = v_due_at, sending = false
        where ctid = v_found.address returning ctid into v_found.address;
        if r.status = 'waiting' and e.siding = '' then
            perform lockstep.outbox_shunt(v_found.address, lockstep.message_siding(e.name),
                'waiting', v_due_at);
        elsif v_due_at is null then
            delete from lockstep.links where event_id = e.id;
            perform lockstep.outbox_free_cancels(e.target, e.key);
        end if;
    end loop;
end
$$;

-- For an event that is the first link of its chain.
create or replace function lockstep.new_correlation_id(p_id uuid)
returns text language sql immutable
as $$ select '00-' || encode(uuid_send($1), 'hex') || '-' || right(encode(uuid_send($1), 'hex'), 16) || '-00' $$;

-- The attempt is committed before anything is sent.
create or replace function lockstep.outbox_claim(
    p_address tid, p_engine text, p_lease interval, p_round bigint)
returns lockstep.claim language plpgsql
as $$
declare
    e lockstep.outbox_queue;
    v_link lockstep.links;
    v_now timestamptz := clock_timestamp();
begin
    update lockstep.outbox_queue
    set doubts = doubts + sending::integer, -- its last daemon died, or lost the database
        status = case when sending and kind = 'start' then 'unknown' else status end,
        round = case when cleared or holds_lane then round else p_round end,
        sending = true, holds_lane = true, claims = claims + 1, due_at = v_now + p_lease,
        first_claimed_at = coalesce(first_claimed_at, v_now),
        correlation_id = coalesce(correlation_id, lockstep.new_correlation_id(id))
    where ctid = p_address returning * into e;
    if e.kind in ('start', 'cancel') then
        select * into v_link from lockstep.links l
        where l.business_id = e.business_id and l.process = e.name and l.instance_id is not null
            and l.tenant is not distinct from e.tenant
            and (e.kind = 'start' or l.position < e.position)
        order by l.started_at desc, l.position desc limit 1;
    end if;
    if e.kind = 'start' and p_engine is not null then
        insert into lockstep.links (event_id, position, engine, process, business_id, tenant,
            correlation_id)
        values (e.id, e.position, p_engine, e.name, e.business_id, e.tenant, e.correlation_id)
        on conflict (event_id) do nothing;
    end if;
    return (e.target, null::tid, e.position, e.id, e.key, e.siding, e.kind, e.name, e.business_id,
        e.correlation_id, e.status, e.claims, e.attempts, e.payload, json_build_object(
        'tenant', e.tenant, 'options', e.options, 'doubts', e.doubts,
        'progress', e.progress, 'age', lockstep.milliseconds(e.first_claimed_at, v_now),
        'ttl', lockstep.milliseconds(v_now, e.expires_at),
        'link', case when v_link.event_id is not null then json_build_object(
            'id', v_link.event_id, 'engine', v_link.engine, 'state', v_link.state,
            'instance', v_link.instance_id,
            'age', lockstep.milliseconds(v_now - v_link.started_at)) end))::lockstep.claim;
end
$$;

-- What lockstep.outbox_admit and lockstep.outbox_claim do, in one statement, for the usual event
-- of a destination: one that is new, and first in its lane.
create or replace function lockstep.outbox_claim_firsts(
    p_target text, p_from timestamptz, p_to timestamptz, p_room integer, p_lease interval,
    p_round bigint)
returns setof lockstep.claim language plpgsql
as $$
begin
    return query
        with due as (
            select q.ctid, q.key, q.position, q.claims = 0 and not q.cleared as is_new,
                sum(octet_length(q.payload)) over (order by q.due_at rows unbounded preceding) as bytes
            from lockstep.outbox_queue q
            where q.target collate "POSIX" = p_target and q.due_at between p_from and p_to
            order by q.due_at limit p_room
        ), claimed as (
            update lockstep.outbox_queue q
            set round = p_round, sending = true, holds_lane = true, claims = 1,
                due_at = p_to + p_lease, first_claimed_at = p_to,
                correlation_id = coalesce(q.correlation_id, lockstep.new_correlation_id(q.id))
            from due
            where q.ctid = due.ctid and is_new and bytes < 16777216
                and (select o.position from lockstep.outbox_queue o
                     where o.target = p_target and o.key = due.key and o.siding = ''
                         and o.position < due.position
                     order by o.position desc limit 1) is null
                and (select true from lockstep.outbox_queue o
                     where o.target = p_target and o.key = due.key and o.siding = ''
                         and o.holds_lane) is null
            returning q.ctid as address, q.*)
        select target, address, position, id, key, siding, kind, name, business_id, correlation_id,
            status, claims, attempts, payload,
            case when options is not null then json_build_object('options', options) end
        from claimed;
end
$$;

-- Likewise lockstep.outbox_finish, for those of them that were delivered. A row that has changed
-- since has another address, and is sent again when its lease ends.
create or replace function lockstep.outbox_finish_firsts(p_addresses tid[], p_positions bigint[])
returns void language plpgsql
as $$
begin
    with e as (
        delete from lockstep.outbox_queue q using unnest(p_addresses, p_positions) as sent (address, position)
        where q.ctid = sent.address and q.claims = 1 and q.sending
            and q.position is not distinct from sent.position -- "=" would tempt it to an index
        returning q.*
    ), kept as (
        insert into lockstep.outbox_history (position, id, enqueued_at, not_before, target, key, kind,
            name, business_id, correlation_id, options, payload, status, attempts, doubts)
        select position, id, enqueued_at, not_before, target, key, kind, name, business_id,
            correlation_id, options, payload, 'delivered', attempts, doubts
        from e
    )
    update lockstep.outbox_queue q
    set asleep = false, due_at = greatest(clock_timestamp(), q.not_before),
        cleared = q.round <= e.round, round = e.round
    from e, lateral (
        select n.ctid, n.asleep from lockstep.outbox_queue n
        where n.target = e.target and n.key = e.key and n.siding = '' and n.position > e.position
        order by n.position limit 1) as next
    where next.asleep and q.ctid = next.ctid;
end
$$;

-- For each target that is asked for: a row for each event claimed, then one without a payload
-- that says when to ask again, and from where.
--
-- "since" lets a round pass over dead index entries, which a long transaction keeps from being
-- removed. It can miss an event that committed late, so the daemon leaves it out as often as that
-- is cheap. Order does not depend on it.
create or replace function lockstep.outbox_round(
    p_results jsonb, p_addresses tid[], p_positions bigint[], p_wants jsonb)
returns setof lockstep.claim language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
declare
    v_round bigint;
    v_want record;
    v_due record;
    v_found record;
    v_note lockstep.claim;
    e lockstep.outbox_queue;
    v_began timestamptz;
    v_first timestamptz;
    v_scan interval;
    v_room integer;
    v_claimed integer;
    v_bytes bigint := 0;
    v_busy boolean := false;
begin
    perform lockstep.outbox_lock(), lockstep.commit_durably();
    perform lockstep.outbox_store(p_results);
    if p_addresses is not null then
        perform lockstep.outbox_finish_firsts(p_addresses, p_positions);
    end if;
    for v_want in select * from jsonb_to_recordset(p_wants)
        as (target text, engine text, room integer, lease bigint, ahead bigint,
            since double precision)
    loop
        v_note.target := v_want.target;
        v_room := v_want.room;
        v_began := clock_timestamp();
        select q.due_at into v_first from lockstep.outbox_queue q
        where q.target collate "POSIX" = v_want.target
            and q.due_at <= v_began + v_want.ahead * interval '1ms'
            and q.due_at >= to_timestamp(coalesce(v_want.since, '-infinity'))
        order by q.due_at limit 1;
        v_scan := clock_timestamp() - v_began;
        if v_first <= v_began and starts_with(v_want.target, 'destination:') then
            v_busy := true;
            v_round := coalesce(v_round, nextval('lockstep.outbox_rounds'));
            return query select * from lockstep.outbox_claim_firsts(v_want.target, v_first, v_began,
                v_room, v_want.lease * interval '1ms', v_round);
            get diagnostics v_claimed = row_count;
            v_room := v_room - v_claimed;
        end if;
        for v_due in
            select q.key, q.siding, q.position from lockstep.outbox_queue q
            where q.target collate "POSIX" = v_want.target and q.due_at between v_first and v_began
            order by q.due_at limit case when v_room > 0 then v_room + 500 else 0 end
        loop
            v_busy := true;
            v_round := coalesce(v_round, nextval('lockstep.outbox_rounds'));
            select * into v_found
            from lockstep.outbox_find(v_want.target, v_due.key, v_due.siding, v_due.position);
            e := v_found.event;
            if e.asleep and e.due_at <= v_began then -- only a message's expiry makes a sleeper due
                perform lockstep.outbox_finish(v_found.address, 'expired',
                    'it was still behind other events');
                v_note.facts := json_build_object('expired', true, 'id', e.id, 'name', e.name,
                    'business_id', e.business_id);
                return next v_note;
            elsif e.kind = 'cancel' and not e.holds_lane and lockstep.outbox_withdraw_starts(e) then
                update lockstep.outbox_queue set progress = '{"withdrew": true}'
                where ctid = v_found.address;
            elsif e.due_at <= v_began
                and (e.holds_lane or lockstep.outbox_admit(v_found.address, e, v_round))
            then
                return next lockstep.outbox_claim(v_found.address, v_want.engine,
                    v_want.lease * interval '1ms', v_round);
                v_room := v_room - 1;
                v_bytes := v_bytes + octet_length(e.payload);
                exit when v_room = 0 or v_bytes > 16777216;
            end if;
        end loop;
        v_note.facts := json_build_object(
            'since', greatest(date_part('epoch', least(v_first, v_began - interval '50ms')), 1) - 0.001,
            'wait', lockstep.milliseconds(v_began, v_first),
            'scan_us', lockstep.milliseconds(v_scan * 1000),
            'swept', v_want.since is null, 'busy', coalesce(v_first <= v_began, false),
            'dozing', not v_busy and current_setting('lockstep.dozing', true) = 'true');
        return next v_note;
    end loop;
    if v_busy and current_setting('lockstep.dozing', true) = 'true' then
        perform pg_advisory_unlock_all();
    end if;
end
$$;

-- For the status and the metrics. Transitions are counted from a transaction id below which all
-- have ended, so none is missed or counted twice.
create or replace function lockstep.outbox_survey(p_counted_to xid8)
returns json language plpgsql
set jit = off
as $$
declare
    v_horizon xid8 := pg_snapshot_xmin(pg_current_snapshot());
begin
    return json_build_object(
        'counted_to', v_horizon::text,
        'transitions', (select json_agg(counts) from (
            select entity, to_status, count(*) from lockstep.transition_records
            where transaction_id >= coalesce(p_counted_to, v_horizon) and transaction_id < v_horizon
            group by entity, to_status) as counts),
        'targets', (select json_agg(counts) from (
            select target, count(*), count(*) filter (where status = 'waiting') as parked,
                lockstep.milliseconds(
                min(greatest(enqueued_at, not_before)), clock_timestamp()) as oldest
            from lockstep.outbox_queue group by target) as counts));
end
$$;
