-- What finds all the rows of one business id. A job that has none goes by its instance.
-- job_records gets this one index and outbox_queue none, since every job and enqueuer would pay.
create index job_records_story on lockstep.job_records
    ((coalesce(business_id, instance_id)) collate "C");
create index failure_records_story on lockstep.failure_records
    ((coalesce(business_id, instance_id)) collate "C");
create index deferrals_story on lockstep.deferrals
    ((coalesce(business_id, instance_id)) collate "C");
create index inbox_records_story on lockstep.inbox_records
    ((coalesce(business_id, correlation_key, event_id)) collate "C");
create index command_records_story on lockstep.command_records
    ((coalesce(business_id, id::text)) collate "C");
create index outbox_history_unowned on lockstep.outbox_history
    ((coalesce(instance_id, key)) collate "C") where business_id is null;
create index job_claims_story on lockstep.job_claims (business_id) where business_id is not null;
create index operator_actions_story on lockstep.operator_actions
    ((coalesce(business_id, subject)) collate "C");

-- What leads from another id to a business id.
create index failure_records_job on lockstep.failure_records (job_id);
create index command_records_id on lockstep.command_records (id);

-- A correlation id is a traceparent, of which only the second field stays the same from hop to hop.
-- An event that began its own chain has its id there, and is found by that.
create index command_records_correlation on lockstep.command_records
    (split_part(correlation_id, '-', 2)) where correlation_id is not null;
create index inbox_records_correlation on lockstep.inbox_records
    (split_part(correlation_id, '-', 2)) where correlation_id is not null;
create index outbox_history_correlation on lockstep.outbox_history
    (split_part(correlation_id, '-', 2))
    where split_part(correlation_id, '-', 2) <> replace(id::text, '-', '');

-- What a repair replaced or removed.
alter table lockstep.operator_actions add before jsonb;

create type lockstep.diagnosis as (
    kind text,
    weight text, -- note, waiting or problem
    why text,
    help text[]  -- commands, and statements for psql
);
