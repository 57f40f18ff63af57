-- What an operator can do about jobs and instances. Each repair leaves an audit row, and returns
-- NULL or why it does not apply.

create or replace function lockstep.audit(
    p_action text, p_subject text, p_business_id text, p_operator text, p_reason text,
    p_before jsonb default null)
returns void language sql
as $$
    insert into lockstep.operator_actions (action, subject, business_id, operator, reason, before)
    values ($1, $2, $3, $4, $5, $6)
$$;

create or replace function lockstep.business_id_of_job(
    p_engine text, p_job_id text, p_instance_id text)
returns text language sql stable
as $$
    select coalesce(
        (select business_id from lockstep.job_records where job_id = $2 and engine = $1),
        (select max(business_id) from lockstep.failure_records where job_id = $2 and engine = $1),
        (select max(business_id) from lockstep.links where instance_id = $3 and engine = $1))
$$;

-- Filters alone choose only jobs whose outcome was refused: any other may be on its way just now.
create or replace function lockstep.choose_jobs(
    p_ids text[], p_engine text, p_type text, p_business_id text)
returns table (engine text, job_id text, job_type text, business_id text) language sql stable
as $$
    select * from (
        select engine, job_id, job_type collate "C", business_id collate "C"
            from lockstep.job_records
        where job_id = any ($1) or $1 is null and engine_answer = 'refused'
            and ($4 is null or coalesce(business_id, instance_id) collate "C" = $4)
        union
        select engine, job_id, job_type, business_id from lockstep.deferrals where job_id = any ($1)
    ) as jobs
    where ($2 is null or engine = $2) and ($3 is null or job_type = $3)
        and ($4 is null or business_id = $4)
    order by job_id
$$;

-- Camunda 8 also accepts a BPMN error that nothing catches, and then offers the job again.
create or replace function lockstep.job_is_taken(p_record lockstep.job_records)
returns boolean language sql immutable
as $$ select $1.engine_answer = 'accepted' and $1.outcome <> 'bpmn_error' $$;

create or replace function lockstep.rerun_job(
    p_engine text, p_job_id text, p_operator text, p_reason text)
returns text language plpgsql
as $$
declare
    v_record lockstep.job_records;
    v_deferral lockstep.deferrals;
    v_answer jsonb;
begin
    perform lockstep.stamp_record(p_engine, p_job_id);
    select * into v_record from lockstep.job_records
    where job_id = p_job_id and engine = p_engine for update;
    if lockstep.job_is_taken(v_record) then
        return 'the engine has taken its outcome';
    -- A new instance can still come with the idempotency key of one that was cancelled.
    elsif v_record.engine_answer in ('gone', 'unknown')
        or v_record.engine_answer = 'cancelled' and v_record.operation is null
    then
        return 'the engine no longer has it';
    end if;
    delete from lockstep.job_records where job_id = p_job_id and engine = p_engine;
    delete from lockstep.deferrals where job_id = p_job_id and engine = p_engine
    returning * into v_deferral;
    if coalesce(v_record.job_id, v_deferral.job_id) is null then
        return 'it has no record';
    end if;
    delete from lockstep.job_answers where job_id = p_job_id returning outcome into v_answer;
    -- Otherwise it would only get the earlier job's outcome once more.
    if v_record.replay_of is not null then
        update lockstep.job_records set operation = null
        where operation = v_record.operation and replay_of is null and outcome = 'complete';
    end if;
    perform lockstep.audit('jobs rerun', p_job_id,
        coalesce(v_record.business_id, v_deferral.business_id, v_record.instance_id,
            v_deferral.instance_id),
        p_operator, p_reason, jsonb_strip_nulls(jsonb_build_object(
            'job_type', coalesce(v_record.job_type, v_deferral.job_type),
            'processed_at', v_record.processed_at, 'outcome', v_record.outcome,
            'variables', v_record.variables, 'error_code', v_record.error_code,
            'replay_of', v_record.replay_of, 'answer', v_answer)));
    return null;
end
$$;

-- A variable keeps its type, such as Long or Date, unless its new value is of another JSON type.
create or replace function lockstep.amend_job(
    p_engine text, p_job_id text, p_variables jsonb, p_unset text[], p_operator text, p_reason text)
returns text language plpgsql
as $$
declare
    v_record lockstep.job_records;
    v_variables jsonb;
begin
    perform lockstep.stamp_record(p_engine, p_job_id);
    select * into v_record from lockstep.job_records
    where job_id = p_job_id and engine = p_engine for update;
    if not found or v_record.outcome = 'defer' then
        return 'it has no outcome yet';
    elsif lockstep.job_is_taken(v_record) or v_record.engine_answer in ('gone', 'cancelled') then
        return 'the engine no longer has it';
    end if;
    v_variables := coalesce(nullif(v_record.variables, 'null'), '{}');
    if not v_variables ?& p_unset then
        return 'it lacks a variable that --unset names';
    end if;
    update lockstep.job_records
    set variables = v_variables - coalesce(p_unset, '{}') || p_variables,
        types = types::jsonb - array(
            select key from jsonb_each(p_variables)
            where jsonb_typeof(value) <> jsonb_typeof(v_variables->key))
    where job_id = p_job_id and engine = p_engine;
    perform lockstep.audit('jobs amend', p_job_id,
        coalesce(v_record.business_id, v_record.instance_id),
        p_operator, p_reason, jsonb_build_object('variables', v_record.variables));
    return null;
end
$$;

-- A row for each of these running instances that has no link yet.
create or replace function lockstep.adopt(
    p_process text, p_instances jsonb, p_operator text, p_reason text)
returns table (engine text, instance_id text, business_id text, refusal text) language plpgsql
as $$
declare
    v_tenant text;
begin
    for engine, instance_id, business_id, v_tenant in
        select * from jsonb_to_recordset(p_instances)
            as i (engine text, instance text, business_id text, tenant text)
        where not exists (select from lockstep.links l
                          where l.instance_id = i.instance and l.engine = i.engine)
    loop
        refusal := case
            when business_id is null then 'it has no business id; --variable says where to find one'
            when length(business_id) not between 1 and 255
                then 'its business id must have 1 to 255 characters'
            when exists (select from lockstep.links l
                         where l.business_id = adopt.business_id and l.process = p_process
                             and l.instance_id is null)
                then 'a start for its business id is on its way' end;
        if refusal is null then
            continue when not lockstep.link_instance(engine, p_process, business_id, instance_id,
                v_tenant);
            perform lockstep.audit('adopt', instance_id, business_id, p_operator, p_reason);
        end if;
        return next;
    end loop;
end
$$;
