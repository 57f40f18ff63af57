-- All the rights that the examples need. Lockstep's functions run with their caller's rights, so
-- a transition needs the right to update the order.
create role shop_app login in role lockstep_app;
grant usage on schema shop to shop_app;
grant select, update on shop.orders to shop_app;
grant select, insert on shop.shipments to shop_app;
