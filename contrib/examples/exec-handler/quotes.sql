create table shop.quotes (
    order_id text not null references shop.orders,
    cents integer not null
);

-- p_shipping_cents comes from the program's result, and p_order_id from the job's variables.
create function shop.save_quote(p_order_id text, p_shipping_cents integer) returns void
language sql as $$
    insert into shop.quotes (order_id, cents) values (p_order_id, p_shipping_cents);
$$;
