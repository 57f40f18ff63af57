-- The executor's side of a job. None of this is a definer function: a handler runs with the
-- connecting role's rights.
--
-- Sequential scans are off in these functions because their plans are cached, and one made while
-- job_records was empty would be kept while the table grows.

create or replace function lockstep.job_context(
    job_id text, instance_id text, process text, element text, business_id text, tenant text,
    headers jsonb, retries integer, variables jsonb)
returns lockstep.job language sql immutable
as $$ select row($1, $2, $3, $4, $5, $6, $7, $8, $9)::lockstep.job $$;

-- Stable, so that it is evaluated before the handler and spares running it again. Two deliveries
-- at the same moment both pass; the unique indexes then roll one back.
create or replace function lockstep.job_is_new(p_engine text, p_job_id text, p_operation text)
returns boolean language plpgsql stable
set enable_seqscan = off
as $$
begin
    -- There, reading the index would make every job conflict with its neighbours' inserts.
    if current_setting('transaction_isolation') = 'serializable' then
        return true;
    end if;
    perform from lockstep.job_records where job_id = p_job_id and engine = p_engine;
    if not found and p_operation is not null then
        perform from lockstep.job_records
        where operation = p_operation and replay_of is null and outcome = 'complete';
    end if;
    return not found;
end
$$;

-- The tickets of those jobs that have no record, from any engine.
create or replace function lockstep.new_jobs(p_tickets bigint[], p_job_ids text[])
returns setof bigint language plpgsql stable
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
begin
    return query select ticket from unnest(p_tickets, p_job_ids) as asked (ticket, job_id)
        where not exists (select from lockstep.job_records r where r.job_id = asked.job_id);
end
$$;

-- The engine must hear only what is on disk, whatever the database's default.
create or replace function lockstep.commit_durably()
returns void language plpgsql
as $$
begin
    if current_setting('synchronous_commit') = 'off' then
        set local synchronous_commit = on;
    end if;
    -- Only a warning tells that a commit has stopped waiting for its standby.
    if current_setting('client_min_messages') = 'error' then
        set local client_min_messages = warning;
    end if;
end
$$;

-- Undoes whatever a handler may have left in the session. Deferred triggers go first, since
-- they are the handler's code too. Returns what there is to log, as the members of a JSON object.
create or replace function lockstep.close_job(p_durable boolean, p_limit interval default null)
returns text language plpgsql
as $$
declare
    v_notes text;
begin
    set constraints all immediate;
    -- A handler may have caught a convoy's short timeout, and taken it for its own.
    if clock_timestamp() >= now() + p_limit then
        raise query_canceled;
    end if;
    v_notes := current_setting('lockstep.notes', true);
    execute 'close all';
    reset session authorization;
    reset role;
    reset all;
    unlisten *;
    discard temp;
    discard sequences;
    -- One expression, since each is set up anew in each transaction.
    return case when pg_advisory_unlock_all() is not null
        and set_config('client_min_messages', 'warning', true) is not null and case
        when not p_durable then set_config('synchronous_commit', 'off', true)
        when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true)
        else '' end is not null then v_notes end;
end
$$;

-- For an event or a command, which have no engine or instance. Returns the reference.
create or replace function lockstep.record_failure(
    p_origin text, p_id text, p_name text, p_business_id text, p_sqlstate text, p_message text,
    p_detail text, p_context text, p_retries integer, p_correlation_id text default null)
returns bigint language sql
as $$
    insert into lockstep.failure_records (engine, job_id, job_type, instance_id, business_id,
        sqlstate, message, detail, context, retries, correlation_id)
    values ($1, $2, $3, '', $4, $5, $6, $7, $8, $9, $10) returning reference
$$;

-- For a job that was not new, or that failed: replays its stored outcome if there is one, else
-- stores the BPMN error that replaces the failure, else records the failure. Each of these writes,
-- so a commit also shows that the database is writable and that the record has reached standbys.
create or replace function lockstep.settle_job(
    p_engine text, p_job_id text, p_job_type text, p_instance_id text, p_process text,
    p_definition text, p_element text, p_business_key text, p_business_id text, p_tenant text,
    p_operation text, p_cluster text, p_correlation_id text, p_sqlstate text, p_message text,
    p_detail text, p_context text, p_retries integer, p_error_code text,
    out types text, out outcome text, out variables jsonb, out error_code text,
    out error_message text, out result text, out reference bigint)
language plpgsql
set enable_seqscan = off
as $$
declare
    v_record lockstep.job_records;
begin
    perform lockstep.commit_durably();
    select * into v_record from lockstep.job_records r
    where r.job_id = p_job_id and r.engine = p_engine;
    if found then
        -- A rebuilt engine hands out old ids again.
        if (v_record.job_type, v_record.instance_id, v_record.business_key)
                is distinct from (p_job_type, p_instance_id, p_business_key)
            or v_record.cluster <> p_cluster
            -- A variable can change, so it is heard only where ids are counters and all else is mute.
            or v_record.business_id <> p_business_id
                and coalesce(p_cluster, p_business_key) is null and p_job_id ~ '^[0-9]+$'
        then
            result := 'foreign';
            return;
        end if;
        update lockstep.job_records r set replays = r.replays + 1
        where r.job_id = p_job_id and r.engine = p_engine and r.outcome <> 'defer';
        result := case when v_record.outcome <> 'defer' then 'replayed'
                       when p_sqlstate is distinct from 'LS007' then 'deferring' end;
    else
        -- Given a NULL, the query would be planned anew each time.
        if p_operation is not null then
            select * into v_record from lockstep.job_records r
            where r.operation = p_operation and r.replay_of is null and r.outcome = 'complete';
        end if;
        if found then
            result := case when (v_record.engine, v_record.instance_id) = (p_engine, p_instance_id)
                           then 'looped' else 'replayed' end;
        elsif p_error_code is not null then
            v_record.outcome := 'bpmn_error';
            v_record.error_code := p_error_code;
            result := 'diverted';
        end if;
        if result is not null then
            insert into lockstep.job_records (engine, job_id, job_type, instance_id, process,
                definition, element, business_key, business_id, tenant, operation, cluster,
                correlation_id, replay_of, types, outcome, variables, error_code)
            values (p_engine, p_job_id, p_job_type, p_instance_id, p_process, p_definition,
                p_element, p_business_key, p_business_id, p_tenant, p_operation, p_cluster,
                p_correlation_id, v_record.job_id, v_record.types, v_record.outcome,
                v_record.variables, v_record.error_code);
        end if;
        if result = 'looped' then
            perform lockstep.follow_job(p_engine, p_job_id);
        end if;
    end if;
    if p_sqlstate is not null and coalesce(result, 'diverted') = 'diverted' then
        insert into lockstep.failure_records as f (engine, job_id, job_type, instance_id, process,
            element, business_id, correlation_id, sqlstate, message, detail, context, retries)
        values (p_engine, p_job_id, p_job_type, p_instance_id, p_process, p_element,
            p_business_id, p_correlation_id, p_sqlstate, p_message, p_detail, p_context, p_retries)
        returning f.reference into reference;
        result := coalesce(result, 'failed');
    end if;
    types := v_record.types;
    outcome := v_record.outcome;
    variables := v_record.variables;
    error_code := v_record.error_code;
    error_message := v_record.error_message;
end
$$;

-- For group_commit: returns the stored outcomes, in the order asked, and writes, so that its own
-- commit takes them all to disk. A record that a crash took back comes out as NULLs.
create or replace function lockstep.flush_jobs(p_engines text[], p_job_ids text[])
returns table (types text, outcome text, variables jsonb, error_code text, error_message text)
language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
begin
    perform lockstep.commit_durably();
    return query
        select r.types, r.outcome, r.variables, r.error_code, r.error_message
        from unnest(p_engines, p_job_ids) with ordinality as asked (engine, job_id, n)
            left join lockstep.job_records r using (engine, job_id)
        order by asked.n;
    for i in 1 .. cardinality(p_job_ids) loop
        perform from lockstep.job_records r
        where r.job_id = p_job_ids[i] and r.engine = p_engines[i] for key share;
        exit when found;
    end loop;
end
$$;

-- "accepted" is final: a second worker's late "gone" does not replace it.
create or replace function lockstep.record_answers(
    p_engines text[], p_job_ids text[], p_answers text[], p_details text[], p_ages bigint[])
returns void language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off set jit = off
set plan_cache_mode = force_generic_plan
as $$
begin
    set local synchronous_commit = off;
    update lockstep.job_records r
    set engine_answer = heard.answer, engine_detail = heard.detail,
        answered_at = now() - heard.age * interval '1 microsecond'
    from (select distinct on (engine collate "C", job_id collate "C") *
          from unnest(p_engines, p_job_ids, p_answers, p_details, p_ages)
              with ordinality as answers (engine, job_id, answer, detail, age, n)
          order by engine collate "C", job_id collate "C", answer <> 'accepted', n desc) as heard
    where r.job_id = heard.job_id and r.engine = heard.engine
        and r.engine_answer is distinct from 'accepted'
        and (heard.answer = 'accepted' or not lockstep.job_is_over(r.engine_answer));
    perform lockstep.follow_job(p_engines[n], p_job_ids[n])
    from unnest(array_positions(p_answers, 'gone')) as n;
end
$$;

create or replace function lockstep.record_receipts(p_runs jsonb)
returns void language plpgsql
as $$
begin
    set local synchronous_commit = off;
    insert into lockstep.receipts (last, first, ages)
    select first + cardinality(ages) - 1, first, ages
    from jsonb_to_recordset(p_runs) as runs (first bigint, ages integer[]) on conflict do nothing;
end
$$;

create or replace view lockstep.answered_records as
select engine, job_id, job_type, instance_id, process, definition, element, business_id, tenant,
    outcome, variables, error_code, error_message, replays, replay_of, processed_at,
    case when accepted.at is null then engine_answer else 'accepted' end as engine_answer,
    case when accepted.at is null then engine_detail end as engine_detail,
    coalesce(accepted.at, answered_at) as answered_at, correlation_id, operation, r.ctid as address
from lockstep.job_records r left join lateral (
    select stored_at - ages[r.receipt - first + 1] * interval '1 microsecond' as at
    from (select * from lockstep.receipts where last >= r.receipt order by last limit 1) as run
    where first <= r.receipt) as accepted on true;

-- Copies a receipt into its record, for what goes on to read or change the record itself.
create or replace function lockstep.stamp_record(p_engine text, p_job_id text)
returns void language plpgsql
set enable_seqscan = off
as $$
begin
    update lockstep.job_records r
    set engine_answer = a.engine_answer, engine_detail = a.engine_detail, answered_at = a.answered_at,
        receipt = null
    from lockstep.answered_records a
    where r.job_id = p_job_id and r.engine = p_engine and a.job_id = p_job_id and a.engine = p_engine
        and r.receipt is not null and a.engine_answer = 'accepted';
end
$$;

create or replace view lockstep.processed_jobs as
select engine, job_id, job_type, instance_id, process, definition, element, business_id, tenant,
    outcome, variables, error_code, error_message, replays, replay_of, processed_at,
    engine_answer, engine_detail, answered_at, correlation_id
from lockstep.answered_records;

create or replace view lockstep.job_failures as
select reference, engine, job_id, job_type, instance_id, process, element, business_id,
    sqlstate, message, detail, context, retries, failed_at, correlation_id
from lockstep.failure_records;
