-- Finished work: bench.rows jobs, and a tenth as many rows in each other table that grows, for
-- bench.keys business ids. Ids rise, which is the cheapest way to fill an index.
create temporary view past as
select n, 'past-' || lpad(n::text, 10, '0') as id, lpad(n::text, 32, '0')::uuid as uuid,
    'past-' || lpad((n % current_setting('bench.keys')::integer)::text, 10, '0') as key
from (select generate_series(1, current_setting('bench.rows')::integer) as n) as numbers;

insert into lockstep.job_records (job_id, engine, job_type, instance_id, business_id, outcome,
    engine_answer, answered_at)
select id, 'default', 'charge', id, key, 'complete', 'accepted', now() from past;

create temporary table tenth as select * from past limit current_setting('bench.rows')::integer / 10;

insert into lockstep.failure_records (engine, job_id, job_type, instance_id, business_id, sqlstate, retries)
select 'default', id, 'charge', id, key, 'P0001', 2 from tenth;

insert into lockstep.job_answers (job_id, look_at, outcome)
select id, null, '{"kind": "complete"}' from tenth;

insert into lockstep.job_claims (key, result) select id, '{}' from tenth;

insert into lockstep.outbox_history (position, id, enqueued_at, target, key, kind, name, business_id,
    payload, status, attempts, doubts, instance_id)
select -n, uuid, now(), 'engine:default', key, 'start', 'past', key, '{}', 'delivered', 0, 0, id
from tenth;

insert into lockstep.outbox_keys (scope, dedupe_key, event_id) select 'past', id, uuid from tenth;

insert into lockstep.links (event_id, position, engine, process, business_id, instance_id, state)
select uuid, -n, 'default', 'past', key, id, 'completed' from tenth;

insert into lockstep.inbox_records (source, event_id, business_id, status, body, finished_at)
select 'bench', id, key, 'processed', '{}', now() from tenth;

insert into lockstep.command_records (id, type, idempotency_key, business_id, response)
select uuid, 'past', id, key, '{}' from tenth;

insert into lockstep.transition_records (entity, entity_id, business_id, from_status, to_status)
select 'bench.orders', key, key, 'NEW', 'PAID' from tenth;

insert into lockstep.finding_records (pass, rule, kind, subject, status, severity, business_id,
    evidence, next_step, opened_at, resolved_at)
select 1, 'past', 'incident', id, 'resolved', 'warning', key, '{}', '', now(), now() from tenth;
