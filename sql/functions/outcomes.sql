-- What a handler returns to choose its outcome.

create or replace function lockstep.complete(variables jsonb default null)
returns lockstep.outcome language sql immutable
as $$ select row('complete', $1, null, null, null)::lockstep.outcome $$;

create or replace function lockstep.bpmn_error(
    code text, message text default null, variables jsonb default null)
returns lockstep.outcome language sql immutable
as $$ select row('bpmn_error', $3, $1, $2, null)::lockstep.outcome $$;

create or replace function lockstep.fail(message text, retry_in interval default null)
returns lockstep.outcome language sql immutable
as $$ select row('fail', null, null, $1, $2)::lockstep.outcome $$;

-- Rolls the job back, for lockstep.fail and for a result that is no outcome.
create or replace function lockstep.raise_outcome(
    p_kind text, p_variables jsonb, p_message text, p_delay interval)
returns text language plpgsql
as $$
begin
    if p_kind = 'fail' then
        raise exception using errcode = 'LS001', message = coalesce(p_message, ''),
            hint = coalesce(round(extract(epoch from p_delay) * 1000)::text, '');
    end if;
    raise exception using errcode = 'LS002', message = case
        when p_kind is null then 'the handler returned NULL, not an outcome'
        when jsonb_typeof(p_variables) not in ('object', 'null')
            then format('the variables are a JSON %s, not an object', jsonb_typeof(p_variables))
        when p_kind = 'bpmn_error' then 'the BPMN error has no code'
        else format('there is no outcome of the kind %L', p_kind) end;
end
$$;
