-- The context that a handler may ask for.
create type lockstep.job as (
    job_id text,
    instance_id text,
    process text,
    element text,
    business_id text,
    tenant text,
    headers jsonb,
    retries integer,
    variables jsonb
);

-- Made by lockstep.complete, lockstep.bpmn_error and lockstep.fail.
create type lockstep.outcome as (
    kind text,
    variables jsonb,
    error_code text,
    message text,
    delay interval
);

-- One row per job whose handler committed, written in the handler's transaction: the primary key
-- is what makes it happen once. Every index and check here is paid for by every job.
create table lockstep.job_records (
    processed_at timestamptz not null default now(),
    receipt bigint,
    replays integer not null default 0,
    job_id text collate "C" not null,
    engine text collate "C" not null,
    cluster text,
    job_type text not null,
    instance_id text not null,
    process text,
    definition text,
    element text,
    business_key text,
    business_id text,
    tenant text,
    correlation_id text,
    operation text collate "C", -- a digest of the idempotency_key and its scope
    replay_of text,
    outcome text not null,
    variables jsonb,
    types text,
    error_code text,
    error_message text,
    engine_answer text,
    engine_detail text,
    answered_at timestamptz,
    primary key (job_id, engine)
);

create unique index job_records_operation on lockstep.job_records (operation)
    where operation is not null and replay_of is null and outcome = 'complete';

-- Nearly every outcome is accepted, and a second version of each record would cost a seventh of a
-- job. So an executor numbers its records, and says here which runs of them were accepted.
-- Read them through lockstep.answered_records.
create table lockstep.receipts (
    last bigint primary key,
    first bigint not null,
    stored_at timestamptz not null default now(),
    ages integer[] not null -- of each answer by then, in microseconds
);

-- Error texts quote business data, so they stay here; logs and incidents carry the reference.
create table lockstep.failure_records (
    reference bigint generated always as identity primary key,
    failed_at timestamptz not null default now(),
    engine text not null,
    job_id text not null,
    job_type text not null,
    instance_id text not null,
    process text,
    element text,
    business_id text,
    correlation_id text,
    sqlstate text not null,
    message text,
    detail text,
    context text,
    retries integer not null
);
