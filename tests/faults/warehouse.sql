-- What the fault run adds to the shop. As there, nothing guards against running twice.
create schema warehouse;

insert into shop.products (sku, price, received, in_stock) values
    ('kettle', 34.90, 8, 8), ('mug', 7.50, 1000000, 1000000), ('teapot', 21.00, 1000000, 1000000);

-- A row for each job of the process "packing". Each step hands a random token to the next through
-- the engine, so the chain breaks if the engine hears of a run that did not last.
create table warehouse.steps (
    order_id text not null,
    element text not null,
    received text not null,
    issued text not null,
    retries integer not null,
    leftover text not null,
    transaction_id xid8 not null default pg_current_xact_id(),
    done_at timestamptz not null default clock_timestamp(),
    in_convoy boolean not null default current_setting('statement_timeout') = '500ms'
);

create function warehouse.note_step(job lockstep.job, p_received text, p_issued text)
returns void language plpgsql as $$
begin
    insert into warehouse.steps values (job.business_id, job.element, p_received, p_issued,
        job.retries, coalesce(current_setting('warehouse.leftover', true), ''));
    perform set_config('warehouse.leftover', job.job_id, false);
end
$$;

create table warehouse.cards (order_id text primary key, number text not null, declines boolean);

create function warehouse.pack(job lockstep.job, p_token text, out token text)
language plpgsql as $$
declare
    card warehouse.cards;
begin
    token := gen_random_uuid();
    perform warehouse.note_step(job, p_token, token);
    if job.element = 'pack-1' and job.retries = 3 then
        select * into card from warehouse.cards where order_id = job.business_id;
        if card.declines then
            raise 'card % was declined', card.number;
        end if;
    end if;
end
$$;

-- For the results of the web service and of the worker behind Kafka.
create function warehouse.apply(job lockstep.job, p_previous text, p_token text) returns void
language sql as 'select warehouse.note_step(job, p_previous, p_token)';

-- A shelf's row is locked until the commit, so its numbers are in the order of commits.
create table warehouse.shelves (name text primary key, announced integer not null);
create table warehouse.announcements (shelf text, number integer, order_id text);

create function warehouse.announce(p_shelf text, p_order_id text) returns void
language plpgsql as $$
declare
    made warehouse.announcements;
begin
    insert into warehouse.shelves as s values (p_shelf, 1)
    on conflict (name) do update set announced = s.announced + 1
    returning name, announced, p_order_id into made;
    insert into warehouse.announcements values (made.*);
    perform lockstep.publish(destination, 'announced', p_shelf, to_jsonb(made))
    from unnest(array['topic', 'webhook']) as destination;
end
$$;

create function warehouse.place_order(
    p_order_id text, p_sku text, p_shelf text, p_card text, p_declines boolean, out receipt text)
language plpgsql as $$
begin
    perform shop.place_order(p_order_id, p_sku, 1);
    insert into warehouse.cards values (p_order_id, p_card, p_declines);
    perform lockstep.start_process('packing', p_order_id,
        jsonb_build_object('token', p_order_id, 'card', p_card));
    perform warehouse.announce(p_shelf, p_order_id) from generate_series(1, 3);
    receipt := gen_random_uuid();
end
$$;

create table warehouse.scans (
    position bigint generated always as identity, shelf text not null, number integer not null);

create function warehouse.on_scan(p_shelf text, p_number integer) returns void
language sql as 'insert into warehouse.scans (shelf, number) values (p_shelf, p_number)';
