-- The rules that look for causes of findings. Each is a task of a pass.

-- A command that is ready to paste. Those of two words are repairs.
create or replace function lockstep.ctl(p_command text, p_id text)
returns text language sql stable strict
as $$
    select concat_ws(' ', 'lockstepctl', $1, case when $1 like '% %' then '--reason TEXT' end,
        case when $2 like '-%' then '--' end,
        case when $2 ~ '^\w[\w.:@/-]*$' then $2 else '''' || replace($2, '''', '''\''''') || '''' end)
$$;

create or replace function lockstep.event_cause(
    p_kind text, p_id uuid, p_target text, p_business_id text, p_what text, p_status text)
returns lockstep.cause language sql stable
as $$
    select row($1, $2::text, $4, null, null, substring($3 from '^engine:(.*)'),
        format('the %s is %s', $5, case $6 when 'pending' then 'overdue' else $6 end),
        jsonb_build_object('event', $2, 'target', $3, 'status', $6),
        case when $6 = 'pending'
            then format('See what holds it up: %s', lockstep.ctl('trace', $2::text))
            else format('%s, then: %s (or skip)',
                case $6 when 'unknown' then 'Find out whether it arrived' else 'Remove the cause' end,
                lockstep.ctl('outbox retry', $2::text)) end)::lockstep.cause
$$;

-- Only the first event of a lane counts. One that waits for an engine which is away is not overdue.
create or replace function lockstep.find_stuck_events(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    perform lockstep.note_causes(p_task, array(
        select lockstep.event_cause(
            case when status = 'unknown' and due_at is null then 'unknown_outcome'
                 else 'outbox_stuck' end,
            id, target, business_id, concat_ws(' ', kind, name),
            case when due_at is null then status else 'pending' end)
        from lockstep.outbox_queue
        where not asleep and (due_at is null or status <> 'waiting'
            and greatest(enqueued_at, not_before) < now() - interval '10s'
            and ((p_task->'away' ? (p_task->'targets'->>target)) is not true or exists (
                select from lockstep.finding_records f
                where f.rule = p_task->>'rule' and f.kind = 'outbox_stuck' and f.subject = id::text
                    and f.resolved_at is null and f.opened_at is not null)))
        order by due_at is not null, position limit 5000));
    return null;
end
$$;

-- A message that an inbound event's handler sent counts as that event's.
create or replace function lockstep.find_undelivered_events(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
declare
    v_causes lockstep.cause[];
    v_last bigint;
begin
    select max(position), array_agg(lockstep.event_cause(
        case when status = 'unknown' then 'unknown_outcome'
             when exists (
                select from lockstep.inbox_records r
                where coalesce(r.business_id, r.correlation_key, r.event_id) collate "C"
                        in (h.business_id, h.key)
                    and h.enqueued_at between r.received_at and r.finished_at)
                then 'inbox_uncorrelated'
             else 'outbox_stuck' end,
        id, target, business_id, concat_ws(' ', kind, name), status))
    into v_last, v_causes
    from (select * from lockstep.outbox_history
          where (status = 'unknown' or kind = 'message' and status in ('expired', 'late'))
              and position > coalesce((p_state->>'after')::bigint, 0)
          order by position limit 500) as h;
    perform lockstep.note_causes(p_task, v_causes);
    return case when v_last is not null then jsonb_build_object('after', v_last) end;
end
$$;

-- A failing on_finding must not breed: a finding about a finding's event opens no further one.
create or replace function lockstep.find_stuck_arrivals(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    delete from lockstep.follow_ups f
    where kind = 'event' and not exists (
        select from lockstep.inbox_records r
        where r.source = f.origin and r.event_id = f.subject and r.status = 'dead');
    perform lockstep.note_causes(p_task, array(
        select row('inbox_uncorrelated', r.source || ' ' || r.event_id, r.business_id, null, null, null,
            format('an event from %s is %s', r.source,
                case r.status when 'dead' then 'dead' else 'overdue' end),
            jsonb_build_object('source', r.source, 'event', r.event_id, 'status', r.status,
                'attempts', r.attempts),
            case when r.status = 'dead' and not exists (select from lockstep.inbox_queue q
                    where q.source = r.source and q.position = r.position
                        and q.key = lockstep.inbox_key(r.business_id, r.correlation_key, r.event_id))
                then format('It cannot be read. Look at it, then: %s',
                    lockstep.ctl('inbox skip', r.event_id))
                when r.status = 'dead'
                then format('Remove the cause, then: %s (or skip)',
                    lockstep.ctl('inbox retry', r.event_id))
                else format('See what holds it up: %s', lockstep.ctl('trace', r.event_id)) end
            )::lockstep.cause
        from ((select source, event_id from (
                   select distinct on (source, key) * from lockstep.inbox_queue
                   order by source, key, position) as heads
               order by due_at is not null, position limit 5000)
              union
              (select origin, subject from lockstep.follow_ups where kind = 'event'
               order by since limit 5000)) as stuck
            join lockstep.inbox_records r using (source, event_id)
        where (r.status = 'dead' or r.received_at < now() - interval '10s')
            and (r.source, r.event_type) is distinct from ('lockstep:findings', 'inbox_uncorrelated')));
    return null;
end
$$;

create or replace function lockstep.job_cause(r lockstep.job_records)
returns lockstep.cause language plpgsql stable
set enable_seqscan = off
as $$
declare
    c lockstep.cause := row(null, r.job_id, r.business_id, r.process, r.instance_id, r.engine, null,
        jsonb_build_object('job', r.job_id, 'jobType', r.job_type, 'element', r.element,
            'processedAt', r.processed_at, 'replayOf', r.replay_of), null);
begin
    if exists (select from lockstep.job_records first where first.job_id = r.replay_of
               and first.engine = r.engine and first.instance_id = r.instance_id) then
        c.kind := 'key_reused';
        c.detail := format('%s came again in one instance with the same idempotency key, '
            'and its handler did not run', r.job_type);
        c.next_step := 'Add a variable that differs in each round to idempotency_key';
    elsif r.replay_of is null and r.engine_answer = 'cancelled' then
        c.kind := 'orphaned_effect';
        c.detail := format('the handler of %s committed, and its job was cancelled', r.job_type);
        c.next_step := 'Undo its writes if they must not stand' || case
            when r.operation is not null and r.outcome = 'complete'
                then format(' (and if you do, free its idempotency key: %s)',
                    lockstep.ctl('jobs rerun', r.job_id)) else '' end;
    elsif r.replay_of is null and r.engine_answer = 'unknown' then
        c.kind := 'unknown_outcome';
        c.detail := format('the handler of %s committed, and the engine cannot tell whether it '
            'took the outcome', r.job_type);
        c.next_step := 'Find out whether the process went on';
    end if;
    c.next_step := c.next_step || ', then acknowledge this finding';
    return c;
end
$$;

-- For a dispatched job, which has no record until its result is applied.
create or replace function lockstep.dispatch_cause(d lockstep.deferrals)
returns lockstep.cause language sql stable
as $$
    select row('orphaned_effect', d.job_id, d.business_id, null, d.instance_id, d.engine,
        format('the service did the work of %s, and its job was gone before the result was applied',
            d.job_type),
        jsonb_build_object('job', d.job_id, 'jobType', d.job_type, 'source', source, 'event', event_id),
        'Undo that work if it must not stand, then acknowledge this finding')::lockstep.cause
    from lockstep.job_answers where job_id = d.job_id and d.gone and outcome->>'kind' <> 'fail'
$$;

-- A follow-up stays for as long as its job is open or is the cause of a finding.
create or replace function lockstep.find_odd_jobs(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_seqscan = off
as $$
declare
    f lockstep.follow_ups;
    r lockstep.job_records;
    d lockstep.deferrals;
    c lockstep.cause;
    v_causes lockstep.cause[];
begin
    for f in
        select * from lockstep.follow_ups
        where kind = 'job' and (origin, subject)
            > (coalesce(p_state->>'origin', ''), coalesce(p_state->>'subject', ''))
        order by origin, subject limit 500
    loop
        perform lockstep.stamp_record(f.origin, f.subject);
        select * into r from lockstep.job_records where job_id = f.subject and engine = f.origin;
        select * into d from lockstep.deferrals where job_id = f.subject and engine = f.origin;
        c := case when r.job_id is null then lockstep.dispatch_cause(d) else lockstep.job_cause(r) end;
        if c.kind is not null then
            v_causes := v_causes || c;
        elsif r.job_id is null and d.gone is not false or lockstep.job_is_over(r.engine_answer) then
            delete from lockstep.follow_ups
            where kind = 'job' and origin = f.origin and subject = f.subject;
        end if;
    end loop;
    perform lockstep.note_causes(p_task, v_causes);
    return case when f.subject is not null
        then jsonb_build_object('origin', f.origin, 'subject', f.subject) end;
end
$$;

-- For jobs that an executor saw commit. Returns one whose record is missing, and notes the loss.
create or replace function lockstep.check_commits(p_jobs jsonb)
returns text language sql
as $$
    insert into lockstep.follow_ups (kind, origin, subject)
    select 'loss', engine, id from jsonb_to_recordset($1) as seen (engine text, id text)
    where case when (select true from lockstep.job_records r
                     where r.job_id = seen.id and r.engine = seen.engine) is null
        then not exists (select from lockstep.operator_actions
                         where action = 'jobs rerun' and subject = seen.id) end
    limit 1 on conflict do nothing returning subject
$$;

-- A loss cannot be undone, so its finding ends when someone has acknowledged it.
create or replace function lockstep.find_losses(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    delete from lockstep.follow_ups f
    where kind = 'loss' and exists (
        select from lockstep.finding_records r
        where r.rule = p_task->>'rule' and r.subject = f.subject and r.resolved_at is null
            and r.acknowledged_at is not null);
    perform lockstep.note_causes(p_task, array(
        select row('lost_commits', subject, null, null, null, origin,
            'a failover or a restore has lost commits that the engine may have heard of',
            jsonb_build_object('job', subject, 'noticedAt', since),
            'Compare the engine''s history of the time before with the business data, '
            'then acknowledge this finding')::lockstep.cause
        from lockstep.follow_ups where kind = 'loss'));
    return null;
end
$$;

create or replace function lockstep.find_odd_starts(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    delete from lockstep.follow_ups f
    where kind = 'start' and (
        since < now() - interval '1 day' and coalesce(cardinality(instances), 0) < 2
        or not exists (select from lockstep.links
                       where event_id = case kind when 'start' then f.subject::uuid end));
    perform lockstep.note_causes(p_task, array(
        select row('duplicate_instance', f.subject, l.business_id, l.process, l.instance_id, l.engine,
            format('one start has made %s instances', cardinality(f.instances)),
            jsonb_build_object('event', f.subject, 'instances', f.instances),
            format('In the engine, cancel those other than %s', l.instance_id))::lockstep.cause
        from lockstep.follow_ups f
            join lockstep.links l on l.event_id = case kind when 'start' then f.subject::uuid end
        where f.kind = 'start' and cardinality(f.instances) > 1
        union all
        (select row('lost_start', u.instance_id, u.business_id, u.process, u.instance_id, u.engine,
            'Lockstep started this instance, and the database has lost the record of that',
            jsonb_build_object('event', u.event_id),
            format('Cancel it in the engine; or enter its business data again, then: %s --reason TEXT',
                lockstep.ctl('adopt', u.process)))::lockstep.cause
         from lockstep.unlinked_instances u
         where u.event_id is not null
            and not exists (select from lockstep.links l where l.event_id = u.event_id::uuid)
            and not exists (select from lockstep.links l
                            where l.instance_id = u.instance_id and l.engine = u.engine)
            and u.event_id::uuid not in (select id from lockstep.outbox_queue where kind = 'start')
         limit 5000)));
    return null;
end
$$;

-- Whether a start or a cancellation is on its way. If that is stuck, it has a finding of its own.
create or replace function lockstep.is_under_way(p_task jsonb, p_kind text, p_business_id text)
returns boolean language sql stable
as $$
    select exists (
        select from lockstep.outbox_queue q
        where q.target = any (array(select jsonb_object_keys($1->'targets')))
            and q.key = $3 and q.kind = $2 and q.name = $1->>'process')
$$;

-- The statuses go as untyped literals, so that enums and partial indexes work.
create or replace function lockstep.has_status(p_task jsonb)
returns text language sql stable
as $$
    select format('%I in (%s)', $1->>'status_column', string_agg(quote_literal(status), ', '))
    from jsonb_array_elements_text($1->'statuses') as status
$$;

create or replace function lockstep.find_running_rows(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
    v_process text := p_task->>'process';
    v_ids text[];
    v_statuses text[];
begin
    execute format('select array_agg(id::text order by id), array_agg(status::text order by id) from ('
        'select %1$I as id, %2$I as status from %3$s t where %4$s and t.%1$I %5$s '
        'order by t.%1$I limit 2000) as batch',
        p_task->>'id_column', p_task->>'status_column', (p_task->>'table')::regclass,
        lockstep.has_status(p_task),
        coalesce('> ' || quote_literal(p_state->>'after'), 'is not null'))
    into v_ids, v_statuses;
    perform lockstep.note_causes(p_task, array(
        select row(case when i.state = 'active' then 'incident' else 'no_instance' end,
            left(r.id, 255), left(r.id, 255), v_process, i.instance_id, i.engine,
            format('the row is %s, and %s', r.status, case i.state
                when 'active' then 'its instance has an incident'
                when 'ended' then 'its instance has ended'
                when 'cancelled' then 'its instance was cancelled'
                when 'missing' then 'the engine no longer shows its instance'
                else 'no instance is known for it' end),
            jsonb_build_object('status', r.status, 'state', i.state, 'waiting', i.waiting),
            format('%s: %s', case i.state when 'active' then 'See the error and what repairs it'
                else 'Start the process again, or finish the row. To see which is right' end,
                lockstep.ctl('trace', r.id)))::lockstep.cause
        from unnest(v_ids, v_statuses) as r (id, status)
            left join lateral (
                select * from lockstep.instances i
                where i.business_id = r.id and i.process = v_process
                order by i.state = 'active' desc, i.incident desc, i.started_at desc
                limit 1) as i on true
        where case when i.state = 'active' then i.incident
            else not lockstep.is_under_way(p_task, 'start', r.id) and not exists (
                select from lockstep.unlinked_instances u
                where u.process = v_process and u.business_id = r.id) end));
    return case when cardinality(v_ids) = 2000 then jsonb_build_object('after', v_ids[2000]) end;
end
$$;

create or replace function lockstep.finished_rows(p_task jsonb, p_ids text[])
returns table (id text, status text) language plpgsql stable
as $$
declare
    v_query text := format('select %1$I::text, %2$I::text from %3$s where %4$s and %1$I',
        p_task->>'id_column', p_task->>'status_column', (p_task->>'table')::regclass,
        lockstep.has_status(p_task));
begin
    return query execute v_query || format(' = any (%L)', p_ids);
exception when data_exception then -- a business id that the column's type cannot hold
    return query execute v_query || '::text = any ($1)' using p_ids;
end
$$;

create or replace function lockstep.find_finished_rows(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
declare
    v_ids text[];
    v_last jsonb;
begin
    select array_agg(business_id) filter (where process = p_task->>'process'),
        (array_agg(jsonb_build_object('engine', engine, 'event', event_id)
            order by engine desc, event_id desc))[1]
    into v_ids, v_last
    from (select engine, event_id, process, business_id from lockstep.links
          where state = 'active' and not forgotten and instance_id is not null
              and (engine, event_id) > (coalesce(p_state->>'engine', ''),
                  coalesce(p_state->>'event', repeat('0', 32))::uuid)
          order by engine, event_id limit 2000) as batch;
    perform lockstep.note_causes(p_task, array(
        select row('instance_outlives_row', i.instance_id, r.id, i.process, i.instance_id, i.engine,
            format('the row is %s, and its instance is active', r.status),
            jsonb_build_object('status', r.status, 'waiting', i.waiting, 'incident', i.incident),
            format('If the row is right: select lockstep.cancel_process(%L, %L)', i.process, r.id)
            )::lockstep.cause
        from lockstep.finished_rows(p_task, coalesce(v_ids, '{}')) as r,
            lateral (select * from lockstep.instances where business_id = r.id offset 0) as i
        where i.process = p_task->>'process' and i.state = 'active'
            and not lockstep.is_under_way(p_task, 'cancel', r.id)));
    return v_last;
end
$$;

-- The daemon runs this in a transaction of its own, which is read-only.
create or replace function lockstep.run_check(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
declare
    v_rows jsonb;
begin
    execute format('select jsonb_agg(found) from (select left(business_id::text, 255) as business_id, '
        'left(string_agg(distinct detail::text, ''; ''), 1000) as detail from %s() '
        'group by 1 order by 1 limit 10000 + $1) as found', (p_task->>'sql')::regproc)
    into v_rows using (select count(*) from lockstep.finding_records
        where rule = p_task->>'rule' and resolved_at is null and acknowledged_at is not null);
    return coalesce(v_rows, '[]');
end
$$;

create or replace function lockstep.note_check(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
begin
    perform lockstep.note_causes(p_task, array(
        select row(p_task->>'check', coalesce(business_id, ''), business_id, null, null, null,
            detail, jsonb_build_object('function', p_task->'sql'),
            coalesce(p_task->>'next_step',
                'See what happened: ' || lockstep.ctl('trace', nullif(business_id, '')),
                'See what the check returns'))::lockstep.cause
        from jsonb_to_recordset(p_state) as found (business_id text, detail text)));
    return null;
end
$$;
