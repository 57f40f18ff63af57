-- Why the jobs, instances and rows of a business id wait, and what would help.

create or replace function lockstep.utc(p_time timestamptz, p_fraction text default '')
returns text language sql stable
as $$ select to_char($1 at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS' || $2) $$;

create or replace function lockstep.diagnose(
    p_kind text, p_weight text, p_why text, p_help text[] default null)
returns lockstep.diagnosis language sql immutable
as $$ select row($1, $2, $3, $4)::lockstep.diagnosis $$;

-- Jobs that committed, failed or were deferred, against those that the engine still has.
create or replace function lockstep.diagnose_jobs(p_id text, p_instances jsonb, p_settings jsonb)
returns setof lockstep.diagnosis language plpgsql stable
as $$
declare
    j record;
    v_job text;
    v_ids text[] := lockstep.story_ids(p_id, p_instances);
begin
    for j in
        with open as (
            select *, id as job_id from lockstep.instance_waits(p_instances) where kind = 'job'
        ), chosen as ( -- of a long story, the latest of each kind; those in trouble come first
            (select engine, job_id from lockstep.job_records
             where coalesce(business_id, instance_id) collate "C" = any (v_ids)
                 and coalesce(business_id, p_id) = p_id
             order by engine_answer in ('refused', 'cancelled') is not true, processed_at desc
             limit 200)
            union
            (select engine, job_id from lockstep.failure_records
             where coalesce(business_id, instance_id) collate "C" = any (v_ids)
                 and coalesce(business_id, p_id) = p_id and instance_id <> ''
             order by retries > 0, reference desc limit 200)
            union
            (select engine, job_id from lockstep.deferrals
             where coalesce(business_id, instance_id) collate "C" = any (v_ids)
                 and coalesce(business_id, p_id) = p_id
             order by due_at is null, deferred_at desc limit 200)
            union
            select engine, job_id from open
        ), jobs as (
            select c.engine, c.job_id, coalesce(r.job_type, f.job_type, d.job_type, o.name) as type,
                coalesce(r.instance_id, f.instance_id, d.instance_id, o.instance) as instance_id,
                coalesce(r.processed_at, f.failed_at, d.deferred_at) as at,
                r.outcome, r.replays, r.replay_of, r.engine_answer, r.engine_detail,
                f.failed_at, f.retries, concat('SQLSTATE ', f.sqlstate, ', ' || f.message)
                    as failure,
                d.status as deferral, d.deadline, o.id is not null as shown, o.incident
            -- A rebuilt engine hands out old ids again, so a job's id alone will not do.
            from chosen c left join open o using (engine, job_id)
                left join lateral (
                    select * from lockstep.answered_records
                    where job_id = c.job_id and engine = c.engine limit 1) as r
                    on coalesce(r.business_id, r.instance_id) = any (v_ids)
                left join lateral (
                    select * from lockstep.failure_records
                    where job_id = c.job_id collate "default" and engine = c.engine
                        and coalesce(business_id, instance_id) = any (v_ids)
                    order by reference desc limit 1) as f on true
                left join lateral (
                    select * from lockstep.deferred_jobs
                    where job_id = c.job_id and engine = c.engine limit 1) as d
                    on coalesce(d.business_id, d.instance_id) = any (v_ids)
        )
        select jobs.*, s.state,
            -- A lagging search, or a full list, may lack a job that is open.
            shown or (case when s.running is false and s.state <> 'unknown' then false
                           when s.live and jsonb_array_length(s.item->'seen'->'jobs') < 200
                               and (not s.lags or at < now() - interval '1 minute') then false end)
                                   as is_open,
            coalesce(incident is not null or not shown and retries = 0
                and (s.item->>'incident')::boolean, false) as stuck
        from jobs left join lockstep.instance_states(p_instances) s
            on (s.engine, s.instance) = (jobs.engine, jobs.instance_id)
        order by at, job_id
    loop
        v_job := format('job %s (%s)', j.type, j.job_id);
        if j.replays > 0 or j.replay_of is not null then
            return next lockstep.diagnose('replay', 'note',
                format('A replay: %s %s, so its handler did not run again.', v_job,
                    coalesce('has the idempotency key of job ' || j.replay_of,
                        'came again after its commit and got the stored outcome')));
        end if;
        if j.engine_answer = 'cancelled' then
            perform from lockstep.findings
            where business_id = p_id and subject = j.job_id and acknowledged_at is not null;
            return next lockstep.diagnose('process_did_not_move',
                case when found then 'note' else 'problem' end,
                format(
                    'The row changed and the process did not move: %s committed, and was '
                    'cancelled before the engine heard of that. Undo its writes if they are '
                    'unwanted.', v_job));
        elsif j.is_open is false then
            if j.outcome is null and j.failed_at is not null and j.state <> 'cancelled' then
                return next lockstep.diagnose('row_did_not_change', 'problem',
                    format(
                        'The process moved and the row did not: %s only ever rolled back (%s), '
                        'yet the process has left it behind.', v_job, j.failure));
            end if;
        elsif j.engine_answer = 'refused' or j.outcome <> 'defer' and j.incident is not null then
            return next lockstep.diagnose('process_did_not_move', 'problem',
                format(
                    'The row changed and the process did not move: %s committed, and the engine '
                    'refused its outcome: %s. Mend the model or the stored variables; a retry '
                    'then replays the outcome.', v_job,
                    coalesce(j.engine_detail, j.incident, 'no reason is stored')),
                array[lockstep.ctl('jobs amend', j.job_id) || ' ''{"NAME": "VALUE"}''',
                    lockstep.ctl('jobs retry', j.job_id)]);
        elsif j.engine_answer is not null then
            null;
        elsif j.outcome <> 'defer' then
            return next lockstep.diagnose('process_did_not_move',
                case when j.at < now() - interval '5s' then 'problem' else 'waiting' end,
                format(
                    'The row changed and the process %s: %s committed, and the engine has yet to '
                    'answer its outcome. That is sent again, or replayed, while a daemon runs.',
                    case when j.shown then 'did not move' else 'may not have moved' end, v_job),
                array['lockstepctl status']);
        elsif j.stuck then
            return next lockstep.diagnose('incident', 'problem',
                format(
                    'An incident: %s has no retries left, and %s. Remove the cause, then retry.',
                    v_job,
                    case when j.failed_at is null
                        then 'the engine says: ' || j.incident
                        else 'its last attempt rolled back with ' || j.failure end),
                array[lockstep.ctl('jobs retry', j.job_id)]);
        elsif j.deferral in ('waiting', 'expired') then
            return next lockstep.diagnose('deferred_job',
                case j.deferral when 'waiting' then 'waiting' else 'problem' end,
                format('The %s is deferred, and no answer has come. Its deadline %s %s UTC.',
                    v_job, case j.deferral when 'waiting' then 'is' else 'passed at' end,
                    lockstep.utc(j.deadline)),
                array[format('select lockstep.resolve_job(%L, lockstep.complete())', j.job_id)]);
        elsif j.deferral = 'answered' then
            return next lockstep.diagnose('deferred_job', 'waiting',
                format(
                    'The %s was deferred and has its answer, which a daemon has yet to give to '
                    'the engine.', v_job),
                array['lockstepctl status']);
        elsif j.failed_at is not null and j.deferral is null then
            return next lockstep.diagnose('failing_job', 'problem',
                format('The %s last rolled back with %s. Retries left then: %s.', v_job, j.failure,
                    j.retries),
                array[
                    case when j.retries = 0 and not j.shown
                        then lockstep.ctl('jobs retry', j.job_id)
                        else 'lockstepctl status' end]);
        elsif j.shown and p_settings->'job_types' ? j.type then
            return next lockstep.diagnose('waiting_job', 'waiting',
                format(
                    'The %s has not committed yet. It runs now, or its type is paused, blocked or '
                    'waits for its service, or no daemon runs.', v_job),
                array['lockstepctl status']);
        elsif j.shown then
            return next lockstep.diagnose('unserved_job', 'waiting',
                format('The %s waits for a worker, and this config has no [job %s].', v_job,
                    j.type),
                array['lockstepctl versions']);
        end if;
    end loop;
    return query
        select 'replay', 'note',
            format('A replay: the command %s came again, and got its first answer.',
            type), null::text[]
        from lockstep.command_records
        where coalesce(business_id, id::text) collate "C" = p_id and replays > 0 limit 20;
end
$$;

create or replace function lockstep.resend_message(p_name text, p_key text, p_event uuid)
returns text language sql stable
as $$
    select format('select lockstep.send_message(%L, %L, payload) from lockstep.outbox_events '
        'where id = %L', $1, $2, $3)
$$;

-- Recent messages of this name that have found no receiver, and whose key is no instance's.
create or replace function lockstep.stray_messages(p_name text, p_id text)
returns table (id uuid, key text) language plpgsql stable
as $$
begin
    return query
        select m.id, m.key collate "default" from (
            (select q.id, q.key, q.name, q.business_id, q.position, q.status
             from lockstep.outbox_queue q limit 20000)
            union all
            (select h.id, h.key, h.name, h.business_id, h.position, h.status
             from lockstep.outbox_history h where h.status = 'accepted' limit 1000)
            union all
            (select h.id, h.key, h.name, h.business_id, h.position, h.status
             from lockstep.outbox_history h where h.kind = 'message'
                 and h.status in ('expired', 'late')
             order by h.position desc limit 1000)) as m
        where m.name = p_name and m.status in ('waiting', 'accepted', 'expired')
            and m.business_id <> p_id
            and (select true from lockstep.links l where l.business_id = m.business_id
                limit 1) is null
        order by m.position desc limit 3;
end
$$;

-- Waits that are no job's.
create or replace function lockstep.diagnose_waits(p_id text, p_instances jsonb, p_told text[])
returns setof lockstep.diagnosis language plpgsql stable
as $$
declare
    w record;
begin
    for w in select * from lockstep.instance_waits(p_instances) limit 50 loop
        if w.kind = 'incident' then
            return next lockstep.diagnose('incident', 'problem',
                format('An incident at %s, outside any job of ours: %s. Resolve it in the engine.',
                    w.element, w.incident));
        elsif w.kind = 'user_task' then
            return next lockstep.diagnose('waiting_for_person', 'waiting',
                format('The user task %s waits for a person.', w.element),
                array[
                    format('select lockstep.complete_user_task(%L, business_id => %L)', w.id, p_id)]);
        elsif w.kind = 'message' and w.name <> all (p_told) then
            return next lockstep.diagnose('waiting_for_message', 'waiting',
                format('The process waits for the message %s, and none has been sent to it.',
                    w.name),
                array[
                    format('select lockstep.send_message(%L, %L)', w.name, coalesce(w.key, p_id))]);
            return query
                select 'wrong_key', 'waiting',
                    format('Perhaps a wrongly keyed callback: a message %s '
                    '(%s) has found no receiver, and its key %s is no instance''s.', w.name, id,
                        key),
                    array[lockstep.ctl('trace', id::text),
                          lockstep.resend_message(w.name, coalesce(w.key, p_id), id)]
                from lockstep.stray_messages(w.name, p_id);
        elsif w.kind = 'element' then
            return next lockstep.diagnose('waiting_in_engine', 'waiting',
                concat('The process waits at ', w.element,
                    case when w.name is not null then ', for the engine itself' end, '.'));
        end if;
    end loop;
    return query
        select 'suspended', 'problem',
            format('The instance %s is suspended. Resume it in the engine.',
            instance), null::text[]
        from lockstep.instance_states(p_instances) where state = 'suspended';
end
$$;

-- The row of each [process] against its instances.
create or replace function lockstep.diagnose_rows(
    p_id text, p_rows jsonb, p_instances jsonb, p_events lockstep.outbox_queue[])
returns setof lockstep.diagnosis language sql stable
as $$
    select case when phase = 'running' and last_state is not null then 'row_did_not_change'
                else 'process_did_not_move' end, 'problem',
        case when phase = 'finished'
             then format('The row changed and the process did not move: %s says %s, and %s '
                 'still runs.', "table", status, process)
             when last_state is null
             then format('The row changed and the process did not move: %s says %s, and no instance '
                 'of %s is known.', "table", status, process)
             else format('The process moved and the row did not: %s is %s, and %s still says %s. '
                 'Bring the row to its end, or start anew.', process,
                 replace(last_state, 'ended', 'over'), "table", status) end,
        case when phase = 'finished'
             then array[format('select lockstep.cancel_process(%L, %L)', process, $1)]
             else array[case when last_state is null then lockstep.ctl('adopt', process)
                             else format('select lockstep.transition(%L, %L, %L)', "table", $1,
                                 'STATUS') end,
                        format('select lockstep.start_process(%L, %L, %L)', process, $1,
                            '{...}')] end
    from jsonb_to_recordset($2) as r (process text, "table" text, status text, phase text),
        lateral (select (array_agg(state))[1] as last_state, bool_or(running) as runs,
                     bool_or(state = 'unknown') as unsure
                 from lockstep.instance_states($3) s where s.process = r.process) as instances
    where case phase when 'finished' then runs when 'running' then (runs or unsure) is not true end
        and not exists (select from unnest($4) e where e.name = r.process
                            and e.kind = case phase when 'finished' then 'cancel' else 'start' end)
$$;
