-- Looking at events, and what an operator can do about one.

create or replace view lockstep.outbox_events as
select id, position, kind,
    case when kind <> 'publish' then substr(target, length('engine:') + 1) end as engine,
    case when kind = 'publish' then substr(target, length('destination:') + 1) end as destination,
    name, key, business_id, tenant, payload::jsonb, status, detail, attempts, instance_id,
    enqueued_at, not_before, expires_at, finished_at
from (select id, position, kind, target, name, key, business_id, tenant, payload, status, detail,
          attempts, null as instance_id, enqueued_at, not_before, expires_at,
          null::timestamptz as finished_at
      from lockstep.outbox_queue
      union all
      select id, position, kind, target, name, key, business_id, tenant, payload, status, detail,
          attempts, instance_id, enqueued_at, not_before, expires_at, finished_at
      from lockstep.outbox_history) as events;

-- Why an unfinished event waits, and how many it holds back.
create or replace function lockstep.outbox_explain(
    p_target text, p_key text, p_position bigint, out why text, out blocks bigint)
language sql stable
as $$
    select case
        when e.sending then 'it is being sent'
        when e.due_at is null and not e.asleep then 'it waits for an operator: retry or skip it'
        when not e.holds_lane and head.id <> e.id
            then format('it is behind %s (%s)', head.id, head.status)
        when e.not_before > now() then format('it is not due before %s', e.not_before)
        when e.status = 'waiting' then format('nothing waits for it yet; it expires at %s', e.expires_at)
        when e.status in ('unknown', 'accepted')
            then format('the engine is asked what became of it at %s', e.due_at)
        when e.due_at > now() then format('it is tried again at %s', e.due_at)
        else 'it is due: no daemon runs, or its engine or destination is away or busy' end,
        case when e.holds_lane or head.id = e.id then (
            select count(*) - 1 from lockstep.outbox_queue q
            where (q.target, q.key, q.siding) = (e.target, e.key, e.siding)) else 0 end
    from lockstep.outbox_queue e, lateral (
        select q.id, q.status from lockstep.outbox_queue q
        where (q.target, q.key, q.siding) = (e.target, e.key, e.siding)
        order by q.position limit 1) as head
    where e.target = p_target and e.key = p_key and e.position = p_position
$$;

-- Camunda 8 would take a message that is sent anew under its old id for a duplicate.
create or replace function lockstep.note_revival(p_options jsonb)
returns jsonb language sql stable
as $$
    select coalesce($1, '{}') || jsonb_build_object('revived', coalesce(($1->>'revived')::int, 0) + 1)
$$;

-- A message gets its whole ttl again.
create or replace function lockstep.outbox_revive(p_id uuid)
returns boolean language plpgsql
as $$
begin
    with revived as (
        delete from lockstep.outbox_history
        where id = p_id and status in ('expired', 'late', 'unknown') and options->'erased' is null
        returning *
    )
    insert into lockstep.outbox_queue (position, id, enqueued_at, not_before, expires_at, due_at,
        target, key, kind, name, business_id, tenant, options, payload, doubts, correlation_id)
    select position, id, enqueued_at, now(),
        now() + (expires_at - greatest(enqueued_at, not_before)), now(), target, key, kind, name,
        business_id, tenant, lockstep.note_revival(options), payload, 0, correlation_id
    from revived;
    return found;
end
$$;

-- Does 'retry' or 'skip' and leaves an audit row. Returns NULL, or why it does not apply.
create or replace function lockstep.outbox_repair(
    p_action text, p_event lockstep.outbox_events, p_operator text, p_reason text)
returns text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
    v_row record;
begin
    perform lockstep.outbox_lock();
    select q.ctid as address, q.sending and q.due_at > now() as sending,
        q.due_at is null and not q.asleep or q.status = 'unknown' as stuck into v_row
    from lockstep.outbox_queue q
    where q.target = coalesce('engine:' || p_event.engine, 'destination:' || p_event.destination)
        and q.siding in ('', 'cancel', lockstep.message_siding(p_event.name))
        and q.key = p_event.key and q.position = p_event.position;
    if v_row.sending then
        return 'it is being sent';
    elsif p_action = 'skip' and found then
        perform lockstep.outbox_finish(v_row.address, 'skipped', 'by an operator: ' || p_reason);
    elsif p_action = 'retry' and v_row.stuck then
        update lockstep.outbox_queue
        set status = 'pending', sending = false, attempts = 0, due_at = now(),
            -- For an unknown event, the operator has decided that it did not arrive.
            doubts = case when status = 'unknown' then 0 else doubts end,
            options = case when kind = 'start' and progress is not null
                then lockstep.note_revival(options) else options end,
            progress = case when kind = 'message' then progress end,
            not_before = case when kind = 'message' then now() else not_before end,
            expires_at = now() + (expires_at - greatest(enqueued_at, not_before))
        where ctid = v_row.address;
    elsif p_action = 'skip' and p_event.status in ('expired', 'late', 'unknown') then
        update lockstep.outbox_history set status = 'skipped', detail = 'by an operator: ' || p_reason
        where id = p_event.id;
    elsif exists (select from lockstep.outbox_history where id = p_event.id and options ? 'erased') then
        return 'its payload was erased';
    elsif p_action <> 'retry' or not lockstep.outbox_revive(p_event.id) then
        return format('it is %s', p_event.status);
    end if;
    insert into lockstep.operator_actions (operator, action, subject, business_id, reason)
    values (p_operator, 'outbox ' || p_action, p_event.id, p_event.business_id, p_reason);
    perform lockstep.wake_outbox();
    return null;
end
$$;

-- For jobs to which the engine gives no business id, in the order asked; no rows at all while no
-- instance is linked. "pending" says that the job is a called instance's, and that a start which
-- left before it came still waits for its reply.
create or replace function lockstep.find_business_ids(p_jobs jsonb)
returns table (business_id text, pending boolean) language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
begin
    perform from lockstep.links order by event_id limit 1;
    if not found then
        return;
    end if;
    return query
        select coalesce(
            (select l.business_id from lockstep.links l where l.event_id = job.event),
            (select l.business_id from lockstep.links l
             where l.instance_id in (job.instance, job.root) and l.engine = job.engine
             order by l.started_at desc limit 1)),
            job.root <> job.instance and job.waited < 60000 and exists (
                select from lockstep.links l
                where l.instance_id is null and l.engine = job.engine
                    and l.started_at <= now() - job.waited * interval '1ms')
        from rows from (jsonb_to_recordset(p_jobs)
                as (engine text, instance text, root text, event uuid, waited bigint))
            with ordinality as job (engine, instance, root, event, waited, n)
        order by job.n;
end
$$;
