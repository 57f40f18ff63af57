-- Why the events and callbacks of a business id wait or came to nothing, and what would help.

create or replace function lockstep.retry_or_skip(p_box text, p_id text)
returns text[] language sql stable
as $$ select array[lockstep.ctl($1 || ' retry', $2), lockstep.ctl($1 || ' skip', $2)] $$;

-- Events that have yet to leave, apart from messages that only lack a receiver.
create or replace function lockstep.diagnose_outbox(p_events lockstep.outbox_queue[])
returns setof lockstep.diagnosis language sql stable
as $$
    select case when stuck then 'stuck_event' when behind then 'blocked_event'
                else 'pending_event' end,
        case when stuck or behind and head_stuck then 'problem' else 'waiting' end,
        concat(case when stuck then 'A stuck event' when behind then 'A blocked event'
                    else 'An event is on its way' end,
            ': the ', replace(e.kind, '_', ' '), ' ' || e.name, ' (', e.id, ') is ', e.status,
            ' (' || e.detail || ')', '; ', x.why, '.',
            ' Events behind it: ' || nullif(x.blocks, 0) || '.'),
        case when stuck or behind and head_stuck
             then lockstep.retry_or_skip('outbox', culprit)
             else array['lockstepctl status'] end
    from (select *, row_number() over (partition by target, key, siding order by position) as place
          from unnest($1)) as e,
        lateral (select q.id, q.due_at is null and not q.asleep as head_stuck
                 from lockstep.outbox_queue q
                 where (q.target, q.key, q.siding) = (e.target, e.key, e.siding)
                 order by q.position limit 1) as head,
        lateral (select e.due_at is null and not e.asleep as stuck,
                     not e.holds_lane and head.id <> e.id as behind) as flags,
        lateral (select (case when stuck then e.id else head.id end)::text as culprit) as c,
        lockstep.outbox_explain(e.target, e.key, e.position) as x
    where e.status <> 'waiting' and place <= 3
    order by e.position desc
$$;

create or replace function lockstep.diagnose_inbox(p_id text)
returns setof lockstep.diagnosis language plpgsql stable
as $$
declare
    e lockstep.inbox_events;
    v_name text;
    v_head record;
    v_why text;
begin
    for e in select * from lockstep.inbox_events
        where coalesce(business_id, correlation_key, event_id) collate "C" = p_id
            and (duplicates > 0 or status in ('pending', 'dead', 'ignored'))
        order by status not in ('pending', 'dead'), position limit 20
    loop
        v_name := format('%s from %s', e.event_id, e.source);
        if e.duplicates > 0 then
            return next lockstep.diagnose('duplicate_callback', 'note',
                format('A duplicate callback: %s came %s times, and counts once.', v_name,
                    e.duplicates + 1));
        end if;
        if e.status = 'ignored' then
            return next lockstep.diagnose(
                case
                    when e.detail like 'duplicate%' then 'duplicate_callback'
                    when e.detail like 'late%' then 'late_callback'
                    when e.detail like 'unknown%' then 'wrong_key'
                    else 'ignored_callback' end,
                'note',
                concat('The callback ', v_name, ' was ignored', ': ' || e.detail, '.'));
        end if;
        continue when e.status not in ('pending', 'dead');
        select why into v_why from lockstep.inbox_explain(e);
        select event_id, due_at is null as stuck into v_head from lockstep.inbox_queue
        where source = e.source and position < e.position
            and key = lockstep.inbox_key(e.business_id, e.correlation_key, e.event_id)
        order by position limit 1;
        v_why := concat('the callback ', v_name, ' is ', e.status, ' (' || e.detail || ')', '; ',
            v_why, '.');
        if e.status = 'dead' then
            return next lockstep.diagnose('stuck_event', 'problem', 'A stuck event: ' || v_why,
                lockstep.retry_or_skip('inbox', e.event_id));
        elsif v_head.stuck then
            return next lockstep.diagnose('blocked_event', 'problem', 'A blocked event: ' || v_why,
                lockstep.retry_or_skip('inbox', v_head.event_id));
        else
            return next lockstep.diagnose('pending_event', 'waiting',
                'An event is on its way: ' || v_why,
                array['lockstepctl status']);
        end if;
    end loop;
end
$$;

-- Messages that came early, late, once too often, or with the wrong key.
create or replace function lockstep.diagnose_messages(
    p_id text, p_instances jsonb, p_events lockstep.outbox_queue[])
returns setof lockstep.diagnosis language plpgsql stable
as $$
declare
    m record;
    v_message text;
    v_skip text[];
    v_starting boolean := exists (select from unnest(p_events) where kind = 'start');
    v_all record;
begin
    select count(*) as known, bool_or(running or state = 'unknown') as running,
        max(ended_at) as ended_at into v_all
    from lockstep.instance_states(p_instances);
    for m in
        with messages as (
            (select id, name, key, options, status, enqueued_at, expires_at, finished_at
             from lockstep.outbox_history where business_id = p_id and kind = 'message'
             order by position desc limit 20)
            union all
            select id, name, key, options, status, enqueued_at, expires_at, null
            from unnest(p_events) where kind = 'message' and status = 'waiting'
        ), listeners as (
            select w.name, coalesce(w.key, s.item->'seen'->>'key') as key, w.key is not null as exact
            from lockstep.instance_waits(p_instances) w
                join lockstep.instance_states(p_instances) s using (engine, instance)
            where w.kind in ('message', 'listens')
        )
        select *,
            exists (select from listeners l where l.name = e.name and (l.key = e.key
                        or not l.exact and e.options ? 'variable')) as awaited,
            (select min(l.key) from listeners l where l.name = e.name) as awaited_key,
            exists (select from messages o where (o.name, o.key) = (e.name, e.key)
                        and o.status = 'delivered' and o.enqueued_at < e.enqueued_at) as second,
            status = 'accepted' and exists (
                select from jsonb_path_query(p_instances, '$[*].seen.received[*]') as r
                where (r->>'name', r->>'key') = (e.name, e.key)
                    and (r->>'at')::timestamptz > e.enqueued_at - interval '1 minute') as received
        from messages e order by enqueued_at
    loop
        v_message := format('the message %s (%s)', m.name, m.id);
        -- One that the engine has accepted cannot be called back.
        v_skip := array(select lockstep.ctl('outbox skip', m.id::text) where m.status <> 'accepted');
        if m.status = 'delivered' then
            -- The process took a step while it waited. The job that a prompt message causes can
            -- commit before the delivery is stored, so a job counts only after a while.
            perform from lockstep.timeline_rows
            where business_id = p_id and not queued and happened_at < m.finished_at
                and happened_at > m.enqueued_at + case kind when 'job' then interval '250ms' else '0' end
                and (kind = 'job' or (kind, status) in
                    (('start', 'delivered'), ('completion', 'accepted'), ('user_task', 'enqueued')));
            if found then
                return next lockstep.diagnose('early_callback', 'note',
                    format('An early callback: %s was kept until the process was ready.', v_message));
            end if;
        elsif m.status = 'unknown' then
            return next lockstep.diagnose('stuck_event', 'problem',
                format('A stuck event: nobody knows whether %s arrived.', v_message),
                lockstep.retry_or_skip('outbox', m.id::text));
        elsif m.status = 'skipped' or m.received and not m.second then
            null;
        elsif m.awaited and m.status in ('expired', 'late') then
            return next lockstep.diagnose('early_callback', 'problem',
                format('An early callback: %s expired before the process waited for it.', v_message),
                array[lockstep.ctl('outbox retry', m.id::text)]);
        elsif m.awaited then
            return next lockstep.diagnose('pending_event', 'waiting',
                format('The process waits for %s, which is about to reach it%s.', v_message,
                    ' if the variable ' || (m.options->>'variable') || ' is ' || m.key),
                array['lockstepctl status']);
        elsif m.awaited_key is not null then
            return next lockstep.diagnose('wrong_key', 'problem',
                format(
                    'A wrongly keyed callback: %s has the key %s, and the process waits for %s.',
                    v_message, m.key, m.awaited_key),
                array[lockstep.resend_message(m.name, m.awaited_key, m.id)]);
        elsif m.status = 'late' or not v_all.running and not v_starting
            and (m.status <> 'accepted' or m.enqueued_at > v_all.ended_at)
        then
            return next lockstep.diagnose('late_callback', 'problem',
                format('A late callback: %s found no receiver, as the process had ended.',
                    v_message),
                v_skip);
        elsif v_all.known = 0 and not v_starting then
            return next lockstep.diagnose('wrong_key',
                case m.status when 'expired' then 'problem' else 'waiting' end,
                format(
                    'A wrongly keyed callback, unless its process has yet to start: %s is %s, and '
                    'no instance is known by its key %s.', v_message, m.status, m.key),
                array[lockstep.resend_message(m.name, 'THE RIGHT KEY', m.id)]);
        elsif m.second then
            return next lockstep.diagnose('duplicate_callback', 'waiting',
                format(
                    'A duplicate callback under a new id, unless the process waits for another: '
                    '%s is %s, and an earlier one was delivered.', v_message, m.status),
                v_skip);
        elsif m.status = 'expired' then
            return next lockstep.diagnose('early_callback', 'problem',
                format(
                    'An early callback, unless the process had passed that point: %s expired '
                    'without a receiver.', v_message),
                array[lockstep.ctl('outbox retry', m.id::text)]);
        elsif v_all.running or v_starting then
            return next lockstep.diagnose('early_callback', 'waiting',
                format('An early callback: %s has no receiver yet. It is kept until %s UTC.',
                    v_message, lockstep.utc(m.expires_at)));
        end if;
    end loop;
end
$$;
