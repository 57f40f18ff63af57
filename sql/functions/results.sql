-- Answers to deferred jobs, from applications and from sources, and what is of no use.

-- The first answer counts; says whether this was it.
create or replace function lockstep.resolve_job(job_id text, outcome lockstep.outcome)
returns boolean language plpgsql
as $$
begin
    if (outcome.kind in ('complete', 'fail') or outcome.kind = 'bpmn_error' and outcome.error_code <> '')
        is not true
    then
        perform lockstep.raise_bad_argument('the outcome',
            'be lockstep.complete, lockstep.bpmn_error with a code, or lockstep.fail');
    elsif jsonb_typeof(outcome.variables) not in ('object', 'null') then
        perform lockstep.raise_bad_argument('the variables', 'be a JSON object');
    end if;
    insert into lockstep.job_answers (job_id, outcome)
    values (lockstep.checked_name(job_id, 'job_id'), to_jsonb(outcome) - 'delay'
        || jsonb_build_object('retry_in', (date_part('epoch', outcome.delay) * 1000)::bigint))
    on conflict do nothing;
    return found;
end
$$;

create or replace function lockstep.letter_body(p_body bytea)
returns jsonb language plpgsql immutable
as $$
begin
    return jsonb_build_object('body', convert_from(p_body, 'UTF8'));
exception when data_exception then
    return jsonb_build_object('bodyBase64', replace(encode(p_body, 'base64'), chr(10), ''));
end
$$;

-- Publishes a copy of an event, if its source has a dead_letter.
create or replace function lockstep.dead_letter(p_source text, p_event_id text, p_reason text)
returns void language plpgsql
set enable_seqscan = off
as $$
begin
    perform lockstep.enqueue('publish', 'destination:' || (forward->>'dead_letter'), 'dead-letter',
        left(event_id, 255), business_id, null, null,
        jsonb_build_object('source', source, 'eventId', event_id, 'reason', p_reason)
            -- Escapes can make it six times as long, and an event has 2 MiB.
            || case when octet_length(body) <= 262144 then lockstep.letter_body(body) else '{}' end,
        null, null, null)
    from lockstep.inbox_records
    where source = p_source and event_id = p_event_id and forward ? 'dead_letter';
end
$$;

-- The handler of a source that has "results = yes". The inbox has read the result already.
create or replace function lockstep.take_result(p_event lockstep.event)
returns lockstep.outcome language plpgsql
set enable_seqscan = off
as $$
declare
    v_result jsonb := (select forward->'result' from lockstep.inbox_records
                       where source = p_event.source and event_id = p_event.event_id);
    v_job_id text := v_result->>'job_id';
    d lockstep.deferrals;
    v_reason text;
begin
    select * into d from lockstep.deferrals where job_id = v_job_id;
    -- A SQL handler's record is committed a moment before its deferral.
    if not found and not exists (
        select from lockstep.job_records where job_id = v_job_id and outcome = 'defer')
    then
        v_reason := 'unknown: no such job was dispatched or deferred';
    elsif d.gone then
        v_reason := 'late: the engine no longer has the job';
    elsif v_result->>'kind' = 'fail' and d.job_id is not null and d.job is null
        and not exists (select from lockstep.job_answers where job_id = v_job_id)
    then
        v_reason := 'late: that attempt is over';
    else
        insert into lockstep.job_answers (job_id, source, event_id, outcome)
        values (v_job_id, p_event.source, p_event.event_id, v_result) on conflict do nothing;
        v_reason := case when not found then 'duplicate: the job has its result' end;
    end if;
    if d.business_id is not null then
        update lockstep.inbox_records set business_id = d.business_id
        where source = p_event.source and event_id = p_event.event_id;
    end if;
    if v_reason is null then
        return lockstep.complete();
    end if;
    perform lockstep.dead_letter(p_event.source, p_event.event_id, v_reason);
    return lockstep.ignore(v_reason);
end
$$;
