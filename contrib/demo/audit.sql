-- For each step: the orders that were due for it, and how often the shop's own tables show it.
with effects (step, order_id) as (
    select 'price-order', order_id from shop.invoices
    union all select 'reserve-stock', order_id from shop.reservations
    union all select 'charge-customer', order_id from shop.payments
    union all select 'payment callback', order_id from shop.receipts
    union all select 'ship-order', order_id from shop.shipments
    union all select 'cancel-order', order_id from shop.cancellations
),
steps (position, step, statuses) as (
    values
        (1, 'price-order', array['COMPLETED', 'CANCELLED']),
        (2, 'reserve-stock', array['COMPLETED']),
        (3, 'charge-customer', array['COMPLETED']),
        (4, 'payment callback', array['COMPLETED']),
        (5, 'ship-order', array['COMPLETED']),
        (6, 'cancel-order', array['CANCELLED'])
),
tally as (
    select s.position, s.step, o.status = any (s.statuses) as due, count(e.order_id) as times
    from steps s
    cross join shop.orders o
    left join effects e on (e.step, e.order_id) = (s.step, o.id)
    group by s.position, s.step, s.statuses, o.id
)
select
    step,
    count(*) filter (where due) as due,
    count(*) filter (where due and times = 1) as once,
    count(*) filter (where due and times = 0) as missed,
    count(*) filter (where times > due::integer) as extra
from tally
group by position, step
order by position;
