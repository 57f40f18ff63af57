-- The usual handlers of sources and commands. They leave their ids in effects.job_id.

create function note_event(event lockstep.event, n int default null) returns void
language plpgsql as $$
begin
    perform nextval('public.attempts');
    insert into public.effects (job_id, business_id, note)
    values (event.event_id, event.business_id, n);
    if event.body ? 'gated' then
        perform public.pass_gate();
    end if;
    if event.body ? 'broken' and to_regclass('public.repaired') is null then
        raise check_violation;
    end if;
end
$$;

create function note_command(command lockstep.command, out attempt bigint)
language plpgsql as $$
begin
    attempt := nextval('public.attempts');
    insert into public.effects (job_id, business_id, note)
    values (command.idempotency_key, command.business_id, command.caller);
    perform public.pass_gate();
end
$$;

create function start_order(p_process text, p_order text) returns jsonb
language sql as $$
    select lockstep.start_process(p_process, p_order, jsonb_build_object('key', p_order));
    select jsonb_build_object('order', p_order);
$$;

create function complete_step(p_task_id text) returns void
language sql as $$ select lockstep.complete_user_task(p_task_id) $$;
