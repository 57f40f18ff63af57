-- Passes of the reconciler, of which one runs at a time among all hosts.
--
-- A pass is a list of tasks. Each is a function f(task, state, answer) that does one bounded step
-- in a transaction of its own, and returns its next state, or NULL at its end. A state with
-- "question" and "about" has the daemon ask the task's engine; one with "problem" gives up.

create or replace view lockstep.reconciliation as
select pass, coalesce(lease_until > now(), false) as running, finished_pass, started_at,
    case when finished_pass > 0 then finished_at end as finished_at,
    case when finished_pass > 0 then completed_at end as completed_at, problem, problem_detail,
    coalesce((counts->>'instances')::bigint, 0) as instances,
    coalesce((counts->>'opened')::bigint, 0) as opened,
    coalesce((counts->>'resolved')::bigint, 0) as resolved
from lockstep.passes;

-- Asks for a full pass. It is over once lockstep.reconciliation.finished_pass reaches the result.
create or replace function lockstep.request_pass()
returns bigint language sql
as $$ update lockstep.passes set wanted_pass = pass + 1 returning wanted_pass $$;

create or replace function lockstep.span(p_task jsonb, p_name text)
returns interval language sql immutable
as $$ select ($1->>$2)::bigint * interval '1ms' $$;

-- Each daemon calls this every second or so. It renews the lease of the pass that the daemon runs,
-- or begins one if that is due. "p_latest" is the highest pass that the daemon has heard of.
create or replace function lockstep.take_turn(
    p_interval bigint, p_running bigint, p_latest bigint)
returns jsonb language plpgsql
as $$
declare
    p lockstep.passes;
    v_interval interval := p_interval * interval '1ms';
    v_lease timestamptz := clock_timestamp() + interval '10s';
    v_server text := concat_ws(' ', extract(epoch from pg_postmaster_start_time()),
        'lockstep.passes'::regclass::oid,
        (select oid from pg_database where datname = current_database()));
    v_urgent boolean;
    v_begun jsonb := '{}';
begin
    set local synchronous_commit = off;
    select * into p from lockstep.passes;
    if p.server is distinct from v_server or p.pass < p_latest then
        -- Commits may be gone. The new number shuts out a pass that began before.
        update lockstep.passes
        set server = v_server, full_at = null, lease_until = null,
            pass = greatest(pass, p_latest) + 1, wanted_pass = greatest(pass, p_latest) + 2
        where server = p.server and pass = p.pass;
        update lockstep.passes set server = v_server, finished_at = now(), completed_at = now()
        where server is null;
        select * into p from lockstep.passes;
    end if;
    v_urgent := p.wanted_pass > p.finished_pass;
    if p_running is not null then
        update lockstep.passes set lease_until = v_lease
        where pass = p_running and lease_until < v_lease - interval '1s';
    elsif (p.lease_until > now()) is not true and (v_urgent or p.finished_at + v_interval <= now())
    then
        perform from lockstep.passes where pass = p.pass and finished_pass = p.finished_pass
        for update skip locked;
        if found then
            v_begun := jsonb_build_object('begun', jsonb_build_object('pass', p.pass + 1,
                'urgent', v_urgent,
                'full', v_urgent or (p.full_at > now() - interval '1 day') is not true,
                'since_last', lockstep.milliseconds(now() - coalesce(p.started_at, now()))));
            update lockstep.passes set pass = pass + 1, lease_until = v_lease, started_at = now()
            returning * into p;
        end if;
    end if;
    return v_begun || jsonb_build_object('pass', p.pass, 'awaited', v_urgent, 'problem', p.problem,
        'findings', p.open_findings, 'age', lockstep.milliseconds(now() - p.completed_at),
        'due_in', lockstep.milliseconds(p.finished_at + v_interval - now()));
end
$$;

create or replace function lockstep.give_up_turn(p_pass bigint)
returns void language sql
as $$ update lockstep.passes set lease_until = null where pass = $1 $$;

-- Goes before each step: nobody takes over during it, and one who was taken over goes no further.
create or replace function lockstep.hold_turn(p_pass bigint)
returns void language plpgsql
as $$
begin
    perform from lockstep.passes where pass = p_pass for key share;
    if not found then
        raise exception using errcode = 'LS409', message = 'another pass has begun';
    end if;
    -- Lost with a crash, a step is done again by the full pass that follows.
    set local synchronous_commit = off;
    set local statement_timeout = '20s';
    set local lock_timeout = '2s';
    set local jit = off;
    set local work_mem = '32MB';
    -- A plan that was made while a table was empty must not be kept while it grows.
    set local plan_cache_mode = force_custom_plan;
end
$$;

create or replace function lockstep.end_pass(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language sql
as $$
    update lockstep.passes
    set finished_pass = pass, finished_at = now(), lease_until = null, counts = $1->'counts',
        problem = $1->>'problem', problem_detail = $1->>'problem_detail',
        completed_at = case when $1 ? 'problem' then completed_at else now() end,
        full_at = case when not ($1->>'full')::boolean then full_at
                       when $1->'away' = '{}' then now() end,
        open_findings = (select coalesce(jsonb_agg(tally), '[]') from (
            select kind, severity, count(*) from lockstep.finding_records
            where resolved_at is null and status = 'open' group by kind, severity) as tally)
    returning null::jsonb
$$;
