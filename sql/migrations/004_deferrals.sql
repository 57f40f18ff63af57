-- Jobs whose answer comes later. A result names no engine, so the job's id alone is the key.
create table lockstep.deferrals (
    deferred_at timestamptz not null default now(),
    deadline timestamptz not null,
    due_at timestamptz, -- when to take the job up again; the deadline while it waits
    gone boolean not null default false,
    job_id text collate "C" primary key,
    engine text collate "C" not null,
    job_type text collate "C" not null,
    instance_id text not null,
    business_id text collate "C",
    event_id uuid,  -- the outbox event that dispatched it
    target text collate "C",
    job jsonb,      -- as it was fetched, with the name that it is locked under
    route text collate "C" not null default '',
    bytes integer,  -- of the job

    -- Only the executor that sent it out knows whether its long lock is still on the way, and
    -- would undo a renewal. The others leave it alone for a moment.
    holder text,
    shared_at timestamptz
);

create index deferrals_out on lockstep.deferrals (job_type, due_at) where due_at is not null;

-- Apart from the deferral, so that an application's open transaction holds up no daemon.
create table lockstep.job_answers (
    answered_at timestamptz not null default clock_timestamp(),
    look_at timestamptz default clock_timestamp(), -- NULL once its job has been told
    job_id text collate "C" primary key,
    source text, -- of the event that brought it
    event_id text,
    outcome jsonb not null
);

create index job_answers_new on lockstep.job_answers (look_at) where look_at is not null;

-- For handlers with a connection of their own.
create table lockstep.job_claims (
    claimed_at timestamptz not null default now(),
    replays integer not null default 0,
    key text collate "C" primary key,
    business_id text collate "C",
    result jsonb
);
