-- The contexts of event and command handlers.
create type lockstep.event as (
    event_id text,
    source text,
    event_type text,
    business_id text,
    correlation_key text,
    body jsonb,
    received_at timestamptz,
    attempts integer
);

create type lockstep.command as (
    id uuid,
    name text,
    caller text,
    idempotency_key text,
    business_id text,
    request jsonb
);

-- Every event that was acknowledged. The body is bytes: senders send what jsonb refuses.
create table lockstep.inbox_records (
    position bigint generated always as identity,
    received_at timestamptz not null default now(),
    finished_at timestamptz,
    attempts integer not null default 0,
    duplicates integer not null default 0,
    unreadable boolean not null default false, -- dead from the start, and so never in the queue
    source text collate "C",
    event_id text collate "C",
    event_type text,
    business_id text,
    correlation_key text,
    correlation_id text,
    status text not null,
    detail text,
    forward jsonb, -- what its source does with it: a message, a job's result, a dead letter
    body bytea not null,
    primary key (event_id, source) -- an operator may name the id alone
);

create index inbox_records_unreadable on lockstep.inbox_records (source, event_id) where unreadable;

-- Those that are still to run, or that are dead and hold back their key.
create table lockstep.inbox_queue (
    position bigint,
    due_at timestamptz, -- NULL while it waits for an operator
    source text collate "C",
    key text collate "C",
    event_id text collate "C" not null,
    primary key (source, key, position)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
        vacuum_truncate = false);

-- Keys belong to the caller's name, not to its token.
alter table lockstep.command_records add caller text collate "C" not null default '',
    drop constraint command_records_pkey, add primary key (type, idempotency_key, caller);

create table lockstep.command_events (
    command_id uuid,
    event_id uuid,
    position bigint generated always as identity,
    target text collate "C" not null,
    key text collate "C" not null,
    primary key (command_id, event_id)
);

-- A caller's wait for what follows from its command. The answer is a row, so any host can give it.
create table lockstep.waits (
    token uuid primary key default gen_random_uuid(),
    command_id uuid not null unique,
    command text not null,
    mode text not null, -- user_task, user_task:ELEMENT or end
    result jsonb,
    created_at timestamptz not null default clock_timestamp(),
    wanted_until timestamptz, -- nobody asks the engine for a caller who has left

    -- Known once the command's events are delivered.
    engine text,
    instance_id text,
    completed_task text,
    tasks_since bigint, -- in milliseconds since 1970; an older task is not new

    state text not null default 'pending',
    task_id text collate "C",
    element text,
    answered_at timestamptz,
    answer_number bigint -- in order of commit
);

create index waits_wanted on lockstep.waits (wanted_until) where wanted_until is not null;
create index waits_answers on lockstep.waits (answer_number) where answer_number is not null;
create index waits_tasks on lockstep.waits (task_id) where task_id is not null;
create sequence lockstep.answer_numbers;
