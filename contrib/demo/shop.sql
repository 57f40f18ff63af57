-- The shop's tables, one function for each service task of order-fulfillment.bpmn, and one for the
-- payment provider's callback. Load it after `lockstepctl migrate`, which creates Lockstep's schema.
--
-- Nothing here guards against running twice: no table has a unique order_id, and no function
-- looks whether its work is done already. Lockstep commits each job's and each event's writes once.
create schema shop;

create table shop.products (
    sku text primary key,
    price numeric(10, 2) not null,
    received integer not null,
    in_stock integer not null check (in_stock >= 0)
);

create table shop.orders (
    id text primary key,
    sku text not null references shop.products,
    quantity integer not null check (quantity > 0),
    status text not null default 'DRAFT',
    version integer not null default 0
);

-- lockstep.transition takes only these steps. Each raises the version and leaves an audit row.
select lockstep.define_transitions('shop.orders', '{
    "DRAFT": ["SUBMITTED"],
    "SUBMITTED": ["IN_FULFILLMENT", "CANCELLED"],
    "IN_FULFILLMENT": ["COMPLETED"]
}');

create table shop.invoices (
    order_id text not null references shop.orders,
    total numeric(10, 2) not null
);

create table shop.reservations (
    order_id text not null references shop.orders,
    quantity integer not null
);

create table shop.payments (
    order_id text not null references shop.orders,
    amount numeric(10, 2) not null
);

create table shop.receipts (
    order_id text not null references shop.orders,
    amount numeric(10, 2) not null
);

create table shop.shipments (
    parcel bigint generated always as identity primary key,
    order_id text not null references shop.orders
);

create table shop.cancellations (
    order_id text not null references shop.orders,
    reason text not null
);

-- What the application calls. The order and the start of its process commit together or not at all.
create function shop.place_order(p_order_id text, p_sku text, p_quantity integer) returns void
language sql as $$
    insert into shop.orders (id, sku, quantity, status)
    values (p_order_id, p_sku, p_quantity, 'SUBMITTED');

    select lockstep.start_process(
        'order-fulfillment', p_order_id, jsonb_build_object('orderId', p_order_id));
$$;

-- The handlers follow. Arguments are process variables: p_order_id receives orderId, and
-- `total` is sent back.
create function shop.price_order(p_order_id text, out total numeric)
language sql as $$
    insert into shop.invoices (order_id, total)
    select o.id, o.quantity * p.price
    from shop.orders o join shop.products p using (sku)
    where o.id = p_order_id
    returning total;
$$;

-- Returning lockstep.outcome lets a function choose between completing and a BPMN error.
create function shop.reserve_stock(p_order_id text) returns lockstep.outcome
language plpgsql as $$
declare
    wanted shop.orders;
begin
    select * into strict wanted from shop.orders where id = p_order_id;

    update shop.products set in_stock = in_stock - wanted.quantity
    where sku = wanted.sku and in_stock >= wanted.quantity;
    if not found then
        return lockstep.bpmn_error('OUT_OF_STOCK', wanted.sku || ' is sold out');
    end if;

    insert into shop.reservations (order_id, quantity) values (p_order_id, wanted.quantity);
    perform lockstep.transition('shop.orders', p_order_id, 'IN_FULFILLMENT');
    return lockstep.complete();
end
$$;

-- p_total is the variable that price_order returned. A void function sends nothing back.
create function shop.charge_customer(p_order_id text, p_total numeric) returns void
language sql as $$
    insert into shop.payments (order_id, amount) values (p_order_id, p_total);
$$;

-- The provider's callback. Arguments are keys of its body. If the process is not waiting for the
-- message yet, the outbox keeps it until it is.
create function shop.on_payment(p_order_id text, p_amount numeric) returns void
language sql as $$
    insert into shop.receipts (order_id, amount) values (p_order_id, p_amount);
    select lockstep.send_message('payment-received', p_order_id);
$$;

create function shop.ship_order(p_order_id text, out parcel bigint)
language sql as $$
    select lockstep.transition('shop.orders', p_order_id, 'COMPLETED');
    insert into shop.shipments (order_id) values (p_order_id) returning parcel;
$$;

-- The model's boundary event puts the BPMN error's message in the variable `reason`.
create function shop.cancel_order(p_order_id text, p_reason text) returns void
language sql as $$
    select lockstep.transition('shop.orders', p_order_id, 'CANCELLED', reason => p_reason);
    insert into shop.cancellations (order_id, reason) values (p_order_id, p_reason);
$$;
