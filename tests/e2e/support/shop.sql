-- What every test's database starts with.

-- No unique key: an effect that happens twice must show as two rows.
create table effects (
    id bigint generated always as identity,
    job_id text not null,
    business_id text,
    note text
);

-- A sequence survives rollbacks, so it counts the runs that left no trace.
create sequence attempts;

create function leave_effect(job lockstep.job, note text default null) returns void
language sql as $$
    insert into public.effects (job_id, business_id, note)
    values (job.job_id, job.business_id, note)
$$;

-- Blocks while the test's Gate is closed.
create function pass_gate() returns void
language sql as $$ select pg_advisory_xact_lock_shared(7) $$;

-- The usual handler: it returns the number of its attempt, and waits at the gate if there is one.
create function take_effect(job lockstep.job, out attempt bigint)
language plpgsql as $$
begin
    attempt := nextval('public.attempts');
    perform public.leave_effect(job);
    perform public.pass_gate();
end
$$;
