-- A day's trade: 300 orders, and too few kettles for them.
begin;
insert into shop.products (sku, price, received, in_stock) values
    ('kettle', 34.90, 120, 120),
    ('mug', 7.50, 500, 500),
    ('teapot', 21.00, 500, 500);

select count(shop.place_order(
    'order-' || to_char(n, 'FM000'), (array['kettle', 'mug', 'teapot'])[1 + n % 3], 1 + n % 2))
from generate_series(1, 300) n;
commit;

-- An order that is rolled back takes its start with it.
begin;
select shop.place_order('order-301', 'mug', 1);
rollback;
