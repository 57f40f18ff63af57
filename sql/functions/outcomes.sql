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

-- Commits, and leaves the answer to lockstep.resolve_job. A bare literal is read as an interval.
create or replace function lockstep.defer(deadline interval)
returns lockstep.outcome language sql stable
as $$ select row('defer', jsonb_build_object('wait', date_part('epoch', $1)), null, null, $1)::lockstep.outcome $$;

create or replace function lockstep.defer(deadline text)
returns lockstep.outcome language sql stable
as $$ select lockstep.defer($1::interval) $$;

create or replace function lockstep.defer(deadline timestamptz)
returns lockstep.outcome language sql stable
as $$ select lockstep.defer(case when $1 is not null then greatest($1 - now(), '1ms') end) $$;

-- Stands in for "apply" where a handler outside the database has none.
create or replace function lockstep.keep_result()
returns void language sql immutable
as $$ select $$;

-- For an event's handler: commits, and marks the event as ignored.
create or replace function lockstep.ignore(reason text)
returns lockstep.outcome language sql immutable
as $$ select row('ignore', null, null, $1, null)::lockstep.outcome $$;

-- For a command's handler: rolls back, and answers with this 4xx status.
create or replace function lockstep.reject(status integer, detail text)
returns lockstep.outcome language sql immutable
as $$ select row('reject', null, $1::text, $2, null)::lockstep.outcome $$;

-- Rolls the work back, for lockstep.fail, lockstep.reject and
-- for a result that is no outcome here.
create or replace function lockstep.raise_outcome(
    p_kind text, p_variables jsonb, p_code text, p_message text, p_delay interval)
returns text language plpgsql
as $$
begin
    if p_kind = 'fail' then
        raise exception using errcode = 'LS001', message = coalesce(p_message, ''),
            hint = coalesce(round(extract(epoch from p_delay) * 1000)::text, '');
    elsif p_kind = 'reject' and p_code ~ '^4[0-9][0-9]$' then
        raise exception using errcode = 'LS006', message = coalesce(p_message, ''), hint = p_code;
    end if;
    raise exception using errcode = 'LS002', message = case
        when p_kind is null then 'the handler returned NULL, not an outcome'
        when jsonb_typeof(p_variables) not in ('object', 'null')
            then format('the variables are a JSON %s, not an object', jsonb_typeof(p_variables))
        when p_kind = 'defer' then 'lockstep.defer takes a deadline within a year from now, and is '
            'for the SQL handler of a job type without an idempotency_key'
        when p_kind = 'reject' then 'lockstep.reject takes a status from 400 to 499'
        when p_kind = 'bpmn_error' and coalesce(p_code, '') = '' then 'the BPMN error has no code'
        else format('this kind of handler has no outcome %L', p_kind) end;
end
$$;
