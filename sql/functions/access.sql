-- Who may do what. Every function runs with its caller's rights, so the tables' grants decide.

-- Anyone may use the schema's names: a handler can end under another role than it began with.
grant usage on schema lockstep to public;
grant select on lockstep.installation to public;

-- For a daemon's role that is not the one that ran migrate.
create or replace function lockstep.grant_worker(p_role name)
returns void language plpgsql
as $$
begin
    execute format('grant select, insert, update on lockstep.job_records to %I', p_role);
    execute format('grant select, insert on lockstep.failure_records to %I', p_role);
    execute format('grant select on lockstep.processed_jobs, lockstep.job_failures to %I', p_role);
    execute format('grant execute on all functions in schema lockstep to %I', p_role);
end
$$;

-- What a daemon asks on each new connection.
create or replace function lockstep.greeting(
    out backend integer, out server_started text, out read_only boolean,
    out schema_version integer, out runs_from integer, out environment text, out granted boolean)
language sql stable
as $$
    select pg_backend_pid(), extract(epoch from pg_postmaster_start_time())::text,
        current_setting('transaction_read_only')::boolean, schema_version, runs_from, environment,
        (select bool_and(has_table_privilege('lockstep.' || name, privilege))
         from (values ('job_records', 'select'), ('job_records', 'insert'),
                      ('job_records', 'update'), ('failure_records', 'select'),
                      ('failure_records', 'insert')) as needs (name, privilege))
    from lockstep.installation
$$;
