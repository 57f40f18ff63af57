-- What the reconciler saw of an instance. It writes a row only when something has changed.
alter table lockstep.links
    add incident boolean not null default false,
    add waiting text[],
    add observed_at timestamptz,
    add ended_at timestamptz,
    -- Not being shown proves too little to keep the outbox from cancelling, so "state" stays.
    add missing_since timestamptz,
    add forgotten boolean not null default false; -- missing for so long that passes leave it out

create index links_watched on lockstep.links (engine, event_id)
    where state = 'active' and not forgotten and instance_id is not null;

-- Instances that run without a link, as the last listing of their process showed them.
create table lockstep.unlinked_instances (
    pass bigint not null,
    engine text collate "C",
    instance_id text collate "C",
    process text not null,
    business_id text collate "C",
    event_id text, -- of the start, if Lockstep made it
    primary key (engine, instance_id)
);

create index unlinked_instances_process on lockstep.unlinked_instances (process, business_id);

-- The few among many records that need another look: a job that was not plainly accepted, a start
-- that may have arrived twice, an inbound event that cannot be read.
create table lockstep.follow_ups (
    since timestamptz not null default now(),
    due_at timestamptz not null default now(), -- when to ask the engine next
    kind text,               -- job, start, event or loss
    origin text collate "C", -- the engine, or the source
    subject text collate "C",
    instances text[],        -- that a start has made
    primary key (kind, origin, subject)
);

create index outbox_history_accepted on lockstep.outbox_history (target, position)
    where status = 'accepted';
create index outbox_history_undelivered on lockstep.outbox_history (position)
    where status = 'unknown' or kind = 'message' and status in ('expired', 'late');

create table lockstep.finding_records (
    id bigint generated always as identity primary key,
    pass bigint not null, -- the last one that saw its cause
    noticed_at timestamptz not null default now(),
    opened_at timestamptz,
    acknowledged_at timestamptz,
    resolved_at timestamptz,
    rule text collate "C" not null, -- which part of a pass looks for its cause
    kind text not null,
    subject text collate "C" not null,
    status text not null default 'suspected', -- until its grace is over
    severity text not null,
    business_id text collate "C",
    process text,
    instance_id text,
    engine text,
    detail text,
    evidence jsonb not null,
    next_step text not null,
    acknowledged_by text
);

create unique index finding_records_live on lockstep.finding_records (rule, kind, subject)
    where resolved_at is null;
create index finding_records_business_id on lockstep.finding_records (business_id);

create type lockstep.cause as (
    kind text,
    subject text,
    business_id text,
    process text,
    instance_id text,
    engine text,
    detail text,
    evidence jsonb,
    next_step text
);

-- Whose turn it is, and how the last pass went. A lease in a row also works behind a pooler.
create table lockstep.passes (
    only_row boolean primary key default true constraint only_one_row check (only_row),
    pass bigint not null default 0,
    lease_until timestamptz,
    wanted_pass bigint not null default 0, -- passes are due at once until this one has finished
    server text, -- changes with a restart, a failover or a restore
    full_at timestamptz, -- of the last full pass without a problem; NULL if one is owed
    started_at timestamptz,
    finished_pass bigint not null default 0,
    finished_at timestamptz,
    completed_at timestamptz,
    problem text,
    problem_detail text,
    counts jsonb not null default '{}',
    open_findings jsonb not null default '[]'
);

insert into lockstep.passes default values;

-- How far the walk through each table has come.
create table lockstep.sweeps (
    relation text primary key,
    page bigint not null default 0,
    lap_began timestamptz,
    full_lap_began timestamptz -- of the last one that reached the end
);
