-- Runs before the migrations, inside their transaction.

set local client_min_messages = warning;

-- Two migrations at once take turns; after that, give up rather than stall the application.
set local lock_timeout = '60s';
select pg_advisory_xact_lock(hashtext('lockstep migrate'));
set local lock_timeout = '10s';

do $$
begin
    if getdatabaseencoding() = 'SQL_ASCII' then
        raise 'the database''s encoding is SQL_ASCII, whose text cannot be relied on to be text';
    end if;
    -- "if not exists" would need the right to create schemas even when an administrator made it.
    if to_regnamespace('lockstep') is null then
        create schema lockstep;
    end if;
    create table if not exists lockstep.installation (
        only_row boolean primary key default true constraint only_one_row check (only_row),
        schema_version integer not null default 0,
        runs_from integer not null default 0, -- the oldest schema version whose daemons still work
        environment text
    );
    insert into lockstep.installation default values on conflict do nothing;
end
$$;
