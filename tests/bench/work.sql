-- The work that every contender does for each job, and the peers' own deduplication.
create schema bench;

create table bench.orders (
    id text primary key,
    status text not null default 'NEW',
    version integer not null default 0,
    updated_at timestamptz not null default now()
);

-- The endless engine's ledger.c counts on this many.
insert into bench.orders (id) select 'order-' || n from generate_series(1, 100000) n;

create table bench.audit (
    id bigint generated always as identity primary key,
    order_id text not null,
    action text not null,
    at timestamptz not null default clock_timestamp()
);

-- The handler. JdbcHandler.java sends the same two statements from Java.
create function bench.touch_order(p_order_id text, out order_version integer)
language plpgsql as $$
begin
    update bench.orders set status = 'TOUCHED', version = version + 1, updated_at = now()
    where id = p_order_id
    returning version into order_version;

    insert into bench.audit (order_id, action) values (p_order_id, 'touched');
end
$$;

create table bench.peer_jobs (
    job_id text primary key,
    outcome jsonb not null,
    processed_at timestamptz not null default now()
);

-- The peers' one-call form. A second delivery fails on the primary key, and Handler.java replays.
create function bench.touch_order_once(p_job_id text, p_order_id text) returns integer
language plpgsql as $$
declare
    order_version integer := bench.touch_order(p_order_id);
begin
    insert into bench.peer_jobs (job_id, outcome)
    values (p_job_id, jsonb_build_object('orderVersion', order_version));
    return order_version;
end
$$;

-- What enqueuing a start is held against: the same data in a plain table.
create table bench.starts (
    id bigint generated always as identity primary key,
    process text not null,
    business_id text not null,
    variables jsonb not null
);

-- The command whose callers wait for a user task.
create function bench.start_order(p_order_id text) returns void
language plpgsql as $$
begin
    perform lockstep.start_process('bench', p_order_id, jsonb_build_object('orderId', p_order_id));
end
$$;
