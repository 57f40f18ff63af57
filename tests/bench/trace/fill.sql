-- A row in each table for each order. Ids are digests, so that they are spread over their indexes.
create temporary view orders as
select n, 'order-' || n as id, md5('instance' || n) as instance, md5('job' || n) as job,
    md5('event' || n)::uuid as event, '00-' || md5('trace' || n) || '-0000000000000001-01' as parent
from generate_series(1, current_setting('bench.orders')::integer) as n;

insert into lockstep.command_records (id, type, idempotency_key, business_id, correlation_id)
select md5('command' || n)::uuid, 'submit', id, id, parent from orders;

insert into lockstep.outbox_history (position, id, enqueued_at, target, key, kind, name, business_id,
    payload, status, attempts, doubts, instance_id, correlation_id)
select n, event, now(), 'engine:default', id, 'start', 'order', id, '{}', 'delivered', 0, 0,
    instance, parent
from orders;

insert into lockstep.links (event_id, position, engine, process, business_id, instance_id, waiting)
select event, n, 'default', 'order', id, instance, '{pack}' from orders;

insert into lockstep.failure_records (engine, job_id, job_type, instance_id, business_id, sqlstate, retries)
select 'default', job, 'charge', instance, id, 'P0001', 2 from orders;

insert into lockstep.deferrals (deadline, job_id, engine, job_type, instance_id, business_id)
select now(), job, 'default', 'charge', instance, id from orders;

insert into lockstep.job_answers (job_id, look_at, outcome)
select job, null, '{"kind": "complete"}' from orders;

insert into lockstep.job_records (job_id, engine, job_type, instance_id, business_id, outcome,
    engine_answer, answered_at)
select job, 'default', 'charge', instance, id, 'complete', 'accepted', now() from orders;

insert into lockstep.transition_records (entity, entity_id, business_id, from_status, to_status)
select 'bench.orders', id, id, 'NEW', 'PAID' from orders;

insert into lockstep.inbox_records (source, event_id, business_id, status, body, finished_at)
select 'payments', 'payment-' || n, id, 'processed', '{}', now() from orders;

insert into lockstep.outbox_queue (id, enqueued_at, due_at, expires_at, target, key, kind, name,
    business_id, payload, status)
select md5('message' || n)::uuid, now(), now(), now() + '1h', 'engine:default', id, 'message', 'paid',
    id, '{}', 'waiting'
from orders;

insert into lockstep.finding_records (pass, rule, kind, subject, status, severity, business_id,
    evidence, next_step, opened_at, resolved_at)
select 1, 'rule', 'incident', id, 'resolved', 'warning', id, '{}', '', now(), now() from orders;

insert into lockstep.operator_actions (operator, action, subject, business_id, reason)
select 'operator', 'jobs retry', job, id, 'mended' from orders;
