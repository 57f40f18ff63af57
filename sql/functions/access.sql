-- Who may do what. Every function runs with its caller's rights.

-- A handler can end under another role than it began with, so all may use the schema's names and
-- the few functions that end a job, none of which touches a table.
grant usage on schema lockstep to public;
grant select on lockstep.installation to public;

create or replace function lockstep.grant_functions(p_role name, p_names text[])
returns void language plpgsql
as $$
begin
    execute format('grant execute on function %s to %I', (
        select string_agg(format('lockstep.%I(%s)', proname, pg_get_function_identity_arguments(oid)), ', ')
        from pg_proc where pronamespace = 'lockstep'::regnamespace and proname = any (p_names)),
        p_role);
end
$$;

create or replace function lockstep.grant_app(p_role name)
returns void language plpgsql
as $$
begin
    perform lockstep.grant_functions(p_role, array[
        'start_process', 'send_message', 'cancel_process', 'complete_user_task', 'publish',
        'enqueue', 'prepare_event', 'engine_target', 'checked_name', 'checked_option', 'raise_bad_argument',
        'wake_outbox', 'outbox_doze_lock', 'define_transitions', 'transition', 'try_transition',
        'audit_transition', 'column_type', 'begin_command', 'finish_command', 'resolve_job',
        'begin_job', 'finish_job', 'correlation_id']);
    execute format('grant insert on lockstep.outbox_queue, lockstep.command_events, '
        'lockstep.transition_records, lockstep.job_answers to %I', p_role);
    execute format('grant select, insert on lockstep.outbox_keys to %I', p_role);
    execute format('grant select, insert, delete on lockstep.entities to %I', p_role);
    execute format('grant select, insert, update on lockstep.command_records, '
        'lockstep.job_claims to %I', p_role);
end
$$;

create or replace function lockstep.grant_reader(p_role name)
returns void language plpgsql
as $$
begin
    execute format('grant select on lockstep.operator_actions, %s to %I', (
        select string_agg(format('lockstep.%I', viewname), ', ') from pg_views
        where schemaname = 'lockstep'), p_role);
end
$$;

create or replace function lockstep.worker_needs()
returns table (relation text, privilege text) language sql immutable
as $$
    select 'lockstep.' || name, privilege
    from unnest(array['job_records', 'receipts', 'failure_records', 'deferrals', 'job_answers', 'job_claims',
            'outbox_queue', 'outbox_history', 'outbox_keys', 'links', 'inbox_records', 'inbox_queue',
            'command_records', 'command_events', 'waits',
            'unlinked_instances', 'follow_ups', 'finding_records', 'passes', 'sweeps']) as name,
        unnest(array['select', 'insert', 'update', 'delete']) as privilege
    union all
    select 'lockstep.' || name, privilege
    from unnest(array['transition_records', 'operator_actions']) as name,
        unnest(array['select', 'insert', 'delete']) as privilege
$$;

-- For a daemon's role that is not the one that ran migrate.
create or replace function lockstep.grant_worker(p_role name)
returns void language plpgsql
as $$
declare
    v_need record;
begin
    perform lockstep.grant_app(p_role), lockstep.grant_reader(p_role);
    for v_need in select * from lockstep.worker_needs() loop
        execute format('grant %s on %s to %I', v_need.privilege, v_need.relation, p_role);
    end loop;
    -- Of the audit, it may change only what erase removes.
    execute format('grant update (before) on lockstep.operator_actions to %I', p_role);
    execute format('grant update (reason) on lockstep.transition_records to %I', p_role);
    execute format('grant usage on lockstep.outbox_rounds, lockstep.answer_numbers to %I', p_role);
    execute format('grant execute on all functions in schema lockstep to %I', p_role);
end
$$;

-- The default search_path begins with the schema that is named like the role. For the service's
-- usual role that is ours, where a handler would find our "instances" or "commands" before its own.
do $$
begin
    if session_user = 'lockstep' and current_setting('search_path') = '"$user", public' then
        alter role session_user set search_path = public;
    end if;
end
$$;

-- What a daemon asks on each new connection.
create or replace function lockstep.greeting(
    out backend integer, out server_started text, out read_only boolean,
    out schema_version integer, out runs_from integer, out environment text, out granted boolean)
language plpgsql stable
as $$
begin
    if current_user = 'lockstep' and strpos(current_setting('search_path'), '$user') > 0 then
        raise invalid_schema_definition using message =
            'the "$user" in this role''s search_path would lead handlers to Lockstep''s own tables: '
            'run alter role lockstep set search_path = public, or name your own schemas there';
    end if;
    select pg_backend_pid(), extract(epoch from pg_postmaster_start_time())::text,
        current_setting('transaction_read_only')::boolean, i.schema_version, i.runs_from, i.environment,
        (select bool_and(has_table_privilege(relation, privilege)) from lockstep.worker_needs())
    into backend, server_started, read_only, schema_version, runs_from, environment, granted
    from lockstep.installation i;
end
$$;

revoke execute on all functions in schema lockstep from public;

do $$
declare
    v_role name;
begin
    perform lockstep.grant_functions('public', array['complete', 'bpmn_error', 'fail',
        'defer', 'ignore', 'reject', 'raise_outcome', 'close_job', 'commit_durably', 'greeting', 'worker_needs']);
    foreach v_role in array array['lockstep_app', 'lockstep_reader'] loop
        begin
            if to_regrole(v_role) is null then
                execute format('create role %I', v_role);
            end if;
        exception when insufficient_privilege or duplicate_object or unique_violation then
            null; -- an administrator may create it later; migrate then grants to it
        end;
    end loop;
    perform lockstep.grant_app('lockstep_app') where to_regrole('lockstep_app') is not null;
    perform lockstep.grant_reader('lockstep_reader') where to_regrole('lockstep_reader') is not null;
    -- Whoever was made a worker before gets what this version has added.
    perform lockstep.grant_worker(rolname)
    from pg_class, aclexplode(relacl) join pg_roles on pg_roles.oid = grantee
    where pg_class.oid = 'lockstep.job_records'::regclass and privilege_type = 'UPDATE'
        and grantee <> relowner;
end
$$;
