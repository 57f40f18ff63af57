-- One thing of each kind for lockstepctl to list and repair.
insert into lockstep.job_records (job_id, engine, job_type, instance_id, business_id, outcome,
    variables, engine_answer, answered_at)
values ('trouble', 'default', 'charge', 'trouble', %(key)s, 'complete', %(variables)s::jsonb, 'refused', now());

insert into lockstep.failure_records (engine, job_id, job_type, instance_id, business_id, sqlstate, retries)
values ('default', 'trouble', 'charge', 'trouble', %(key)s, 'P0001', 0);

insert into lockstep.outbox_queue (id, enqueued_at, target, key, kind, name, business_id, payload, status)
values (%(event)s, now(), 'engine:default', %(key)s, 'start', 'bench', %(key)s, %(variables)s, 'dead');

with stored as (
    insert into lockstep.inbox_records (source, event_id, business_id, status, body)
    values ('bench', 'trouble', %(key)s, 'dead', convert_to(%(variables)s, 'UTF8')) returning *)
insert into lockstep.inbox_queue (position, source, key, event_id)
select position, source, lockstep.inbox_key(business_id, null, event_id), event_id from stored;

insert into lockstep.finding_records (pass, rule, kind, subject, status, severity, business_id,
    evidence, next_step, opened_at)
values (1, 'trouble', 'incident', 'trouble', 'open', 'warning', %(key)s, '{}', '', now());
