-- Idempotent commands, for applications with an API of their own.

-- NULL means that the key is now claimed, and the command should run in this transaction.
-- A repeat waits for the first to end, and then gets its response.
create or replace function lockstep.begin_command(
    type text, idempotency_key text, business_id text default null, request jsonb default null)
returns jsonb language plpgsql
as $$
#variable_conflict use_variable
declare
    v_command lockstep.command_records;
begin
    if octet_length(request::text) > 2097152 then
        perform lockstep.raise_bad_argument('the request', 'fit the limit of 2 MiB as JSON');
    end if;
    -- The repeat writes too, so that its answer waits for standbys as the first one did.
    insert into lockstep.command_records as c (type, idempotency_key, business_id, request,
        correlation_id)
    values (lockstep.checked_name(type, 'type'),
        lockstep.checked_name(idempotency_key, 'idempotency_key'),
        lockstep.checked_option(business_id, 'business_id'), request, lockstep.correlation_id())
    on conflict on constraint command_records_pkey do update set replays = c.replays + 1
    returning * into v_command;
    if v_command.replays = 0 then
        perform set_config('lockstep.command', array[v_command.id::text, business_id]::text, true);
        return null;
    elsif (v_command.request, v_command.business_id) is distinct from (request, business_id) then
        raise exception using errcode = 'LS423',
            message = format('the idempotency key %L was used for another request', idempotency_key);
    end if;
    return coalesce(v_command.response, 'null');
end
$$;

create or replace function lockstep.finish_command(
    type text, idempotency_key text, response jsonb default null)
returns void language plpgsql
as $$
#variable_conflict use_variable
begin
    if octet_length(response::text) > 2097152 then
        perform lockstep.raise_bad_argument('the response', 'fit the limit of 2 MiB as JSON');
    end if;
    update lockstep.command_records c set response = coalesce(response, 'null')
    where c.type = type and c.idempotency_key = idempotency_key and c.caller = ''
        and c.response is null;
    if not found then
        raise object_not_in_prerequisite_state using message = format(
            'the command %L with the key %L was not begun, or is finished', type, idempotency_key);
    end if;
    perform set_config('lockstep.command', '', true);
end
$$;

create or replace view lockstep.commands as
select id, type, idempotency_key, business_id, request, response, replays, created_at, caller,
    correlation_id
from lockstep.command_records;
