-- For each step: the orders that were due for it, and how often the shop's own tables show it.
with effects (job_type, order_id) as (
    select 'price-order', order_id from shop.invoices
    union all select 'reserve-stock', order_id from shop.reservations
    union all select 'charge-customer', order_id from shop.payments
    union all select 'ship-order', order_id from shop.shipments
    union all select 'cancel-order', order_id from shop.cancellations
),
steps (position, job_type, statuses) as (
    values
        (1, 'price-order', array['COMPLETED', 'CANCELLED']),
        (2, 'reserve-stock', array['COMPLETED']),
        (3, 'charge-customer', array['COMPLETED']),
        (4, 'ship-order', array['COMPLETED']),
        (5, 'cancel-order', array['CANCELLED'])
),
tally as (
    select s.position, s.job_type, o.status = any (s.statuses) as due, count(e.order_id) as times
    from steps s
    cross join shop.orders o
    left join effects e on (e.job_type, e.order_id) = (s.job_type, o.id)
    group by s.position, s.job_type, s.statuses, o.id
)
select
    job_type,
    count(*) filter (where due) as due,
    count(*) filter (where due and times = 1) as once,
    count(*) filter (where due and times = 0) as missed,
    count(*) filter (where times > due::integer) as extra
from tally
group by position, job_type
order by position;
