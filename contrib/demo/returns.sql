-- The wizard's side of returns.bpmn: one command for each button, and the job between the steps.
-- Load it after shop.sql. Lockstep runs a command once for each Idempotency-Key.
create table shop.returns (
    id text primary key,
    sku text not null references shop.products,
    condition text check (condition in ('unopened', 'used', 'damaged')),
    note text,
    refund numeric(10, 2),
    accepted_at timestamptz
);

-- Arguments are the keys of the request's body. The answer waits for the first user task.
create function shop.start_return(p_return_id text, p_sku text) returns void
language sql as $$
    insert into shop.returns (id, sku) values (p_return_id, p_sku);
    select lockstep.start_process(
        'returns', p_return_id, jsonb_build_object('returnId', p_return_id));
$$;

-- The answer waits for the next user task, which lies behind the timer and the job.
create function shop.describe_return(
    p_return_id text, p_task_id text, p_condition text, p_note text default '')
returns lockstep.outcome language plpgsql as $$
begin
    if p_condition = 'damaged' and trim(p_note) = '' then
        return lockstep.reject(422, 'Please tell us what is damaged.');
    end if;

    update shop.returns set condition = p_condition, note = p_note
    where id = p_return_id and condition is null;
    if not found then
        return lockstep.reject(409, 'This return is not waiting for a description.');
    end if;

    perform lockstep.complete_user_task(p_task_id, business_id => p_return_id);
    return lockstep.complete();
end
$$;

-- The job.
create function shop.assess_refund(p_return_id text) returns void
language sql as $$
    update shop.returns r set refund = p.price * case r.condition when 'used' then 0.8 else 1 end
    from shop.products p
    where r.id = p_return_id and p.sku = r.sku;
$$;

-- Fills the second form. A shop with an API of its own would read there instead.
create function shop.show_offer(p_return_id text, out price numeric, out refund numeric)
language sql as $$
    select p.price, r.refund
    from shop.returns r join shop.products p using (sku)
    where r.id = p_return_id;
$$;

-- The answer waits for the end of the process.
create function shop.accept_refund(p_return_id text, p_task_id text) returns lockstep.outcome
language plpgsql as $$
begin
    update shop.returns set accepted_at = now()
    where id = p_return_id and refund is not null and accepted_at is null;
    if not found then
        return lockstep.reject(409, 'This return has no open offer.');
    end if;

    perform lockstep.complete_user_task(p_task_id, business_id => p_return_id);
    return lockstep.complete();
end
$$;
