-- A day's trade: 300 orders, and too few kettles for them.
insert into shop.products (sku, price, received, in_stock) values
    ('kettle', 34.90, 120, 120),
    ('mug', 7.50, 500, 500),
    ('teapot', 21.00, 500, 500);

insert into shop.orders (id, sku, quantity)
select 'order-' || to_char(n, 'FM000'), (array['kettle', 'mug', 'teapot'])[1 + n % 3], 1 + n % 2
from generate_series(1, 300) n;
