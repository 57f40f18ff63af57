-- A table's state machine, and guarded, audited steps through it.

-- The type as a cast should name it: without a length, which would cut a value silently.
create or replace function lockstep.column_type(p_table regclass, p_column name)
returns text language plpgsql stable
as $$
declare
    v_type text;
begin
    select format_type(atttypid, -1) into v_type from pg_attribute
    where attrelid = p_table and attname = p_column and attnum > 0 and not attisdropped;
    if not found then
        raise undefined_column using message = format('%s has no column %I', p_table, p_column);
    end if;
    return v_type;
end
$$;

create or replace function lockstep.define_transitions(
    entity text, allowed jsonb, id_column text default 'id', status_column text default 'status',
    version_column text default 'version')
returns void language plpgsql
as $$
declare
    v_table regclass := entity::regclass;
    v_status_type text := lockstep.column_type(v_table, status_column);
begin
    perform lockstep.column_type(v_table, id_column), lockstep.column_type(v_table, version_column);
    if jsonb_typeof(allowed) is distinct from 'object'
        or allowed @? 'strict $.* ? (@.type() != "array")'
        or allowed @? 'strict $.*[*] ? (@.type() != "string")'
    then
        perform lockstep.raise_bad_argument('allowed',
            'map each status to a list of statuses, as {"NEW": ["PAID", "CANCELLED"]} does');
    end if;
    -- An enum refuses a misspelt status now, rather than at the first order.
    execute format('select key::%1$s, step::%1$s '
        'from jsonb_each($1) left join jsonb_array_elements_text(value) as step on true',
        v_status_type) using allowed;
    delete from lockstep.entities e where e.entity = v_table;
    insert into lockstep.entities values (v_table, id_column, status_column, version_column, allowed);
end
$$;

-- The executor and begin_command leave these in settings that end with the transaction.
create or replace function lockstep.audit_transition(
    p_table regclass, p_id text, p_from text, p_to text, p_version bigint, p_reason text,
    p_actor text)
returns void language plpgsql
as $$
declare
    v_job text[] := nullif(current_setting('lockstep.job', true), '');
    v_command text[] := nullif(current_setting('lockstep.command', true), '');
begin
    insert into lockstep.transition_records (entity, entity_id, business_id, from_status, to_status,
        version, reason, actor, job_id, instance_id, element, command_id, correlation_id)
    values ((pg_identify_object('pg_class'::regclass, p_table, 0)).identity, p_id,
        coalesce(v_job[4], v_command[2], p_id), p_from, p_to, p_version, p_reason,
        coalesce(p_actor, current_user), v_job[1], v_job[2], v_job[3], v_command[1]::uuid,
        lockstep.correlation_id());
    if v_job is not null then
        perform set_config('lockstep.notes', format('"command":%s,"from":%s,"to":%s',
            to_json(coalesce(v_command[1], '')), to_json(coalesce(p_from, '')), to_json(p_to)), true);
    end if;
end
$$;

create or replace function lockstep.try_transition(
    entity text, id text, to_status text, expected_version bigint default null,
    reason text default null, actor text default null)
returns text language plpgsql
as $$
declare
    v_table regclass := entity::regclass;
    v_rules lockstep.entities;
    v_where text;
    v_id text; -- as the column spells it
    v_status text;
    v_version bigint;
    v_rows bigint;
begin
    perform lockstep.checked_name(to_status, 'to_status');
    select * into v_rules from lockstep.entities e where e.entity = v_table;
    if not found then
        raise undefined_object using
            message = format('%s has no transitions: call lockstep.define_transitions', v_table);
    end if;
    v_where := format('%I = $1::%s', v_rules.id_column,
        lockstep.column_type(v_table, v_rules.id_column));
    execute format('select %I::text, %I::text, %I from %s where %s for no key update',
        v_rules.id_column, v_rules.status_column, v_rules.version_column, v_table, v_where)
        into v_id, v_status, v_version using id;
    get diagnostics v_rows = row_count;
    if v_rows = 0 then
        raise no_data_found using message = format('%s has no row %L', v_table, id);
    elsif v_status = to_status then
        return 'already_applied';
    elsif expected_version <> coalesce(v_version, 0) then
        return 'stale';
    elsif (v_rules.allowed -> v_status ? to_status) is not true then
        return 'illegal';
    end if;
    execute format('update %s set %I = $2::%s, %4$I = coalesce(%4$I, 0) + 1 where %5$s returning %4$I',
        v_table, v_rules.status_column, lockstep.column_type(v_table, v_rules.status_column),
        v_rules.version_column, v_where) into strict v_version using id, to_status;
    perform lockstep.audit_transition(v_table, v_id, v_status, to_status, v_version, reason, actor);
    return 'applied';
end
$$;

create or replace function lockstep.transition(
    entity text, id text, to_status text, expected_version bigint default null,
    reason text default null, actor text default null)
returns text language plpgsql
as $$
declare
    v_result text := lockstep.try_transition(entity, id, to_status, expected_version, reason, actor);
begin
    if v_result = 'stale' then
        raise exception using errcode = 'LS409',
            message = format('%s %L is no longer at version %s', entity, id, expected_version);
    elsif v_result = 'illegal' then
        raise exception using errcode = 'LS422',
            message = format('%s %L may not go from its status to %s', entity, id, to_status);
    end if;
    return v_result;
end
$$;

-- The same two for integer and uuid keys.
do $$
declare
    v_function text;
    v_type text;
begin
    foreach v_function in array array['transition', 'try_transition'] loop
        foreach v_type in array array['bigint', 'uuid'] loop
            execute format($create$
                create or replace function lockstep.%1$s(
                    entity text, id %2$s, to_status text, expected_version bigint default null,
                    reason text default null, actor text default null)
                returns text language sql
                as 'select lockstep.%1$s($1, $2::text, $3, $4, $5, $6)'
            $create$, v_function, v_type);
        end loop;
    end loop;
end
$$;

create or replace view lockstep.transitions as
select entity, entity_id, business_id, from_status, to_status, version, reason, actor, job_id,
    instance_id, element, command_id, changed_at
from lockstep.transition_records;
