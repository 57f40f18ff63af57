-- The life of a finding: suspected, open once its grace is over, perhaps acknowledged, resolved.

create or replace view lockstep.findings as
select id, kind, severity, status, business_id, process, instance_id, engine, subject, detail,
    evidence, next_step, noticed_at, opened_at, acknowledged_at, acknowledged_by, resolved_at
from lockstep.finding_records where status <> 'suspected';

-- For a rule that has seen these causes in this pass. Beyond 10,000 that nobody has acknowledged,
-- it takes no new ones; they come in as others leave.
create or replace function lockstep.note_causes(p_task jsonb, p_causes lockstep.cause[])
returns void language plpgsql
as $$
declare
    c lockstep.cause;
    v_room bigint;
begin
    foreach c in array coalesce(p_causes, '{}') loop
        update lockstep.finding_records
        set pass = (p_task->>'pass')::bigint, detail = c.detail, next_step = c.next_step,
            instance_id = c.instance_id, evidence = jsonb_strip_nulls(c.evidence)
        where rule = p_task->>'rule' and kind = c.kind and subject = c.subject
            and resolved_at is null;
        continue when found;
        v_room := coalesce(v_room, (
            select 10000 - count(*) from lockstep.finding_records
            where rule = p_task->>'rule' and resolved_at is null and acknowledged_at is null)) - 1;
        continue when v_room < 0;
        insert into lockstep.finding_records (pass, rule, kind, subject, severity, business_id,
            process, instance_id, engine, detail, evidence, next_step)
        values ((p_task->>'pass')::bigint, p_task->>'rule', c.kind, c.subject,
            coalesce(p_task->>'severity', case when c.kind in ('no_instance', 'orphaned_effect',
                'duplicate_instance', 'lost_start', 'lost_commits') then 'critical' else 'warning' end),
            c.business_id, c.process, c.instance_id, c.engine, c.detail,
            jsonb_strip_nulls(c.evidence), c.next_step);
    end loop;
end
$$;

create or replace function lockstep.describe_finding(f lockstep.finding_records)
returns jsonb language sql stable
as $$
    select jsonb_build_object('id', f.id, 'kind', f.kind, 'severity', f.severity,
        'businessId', f.business_id, 'process', f.process, 'instanceId', f.instance_id,
        'engine', f.engine, 'subject', f.subject, 'detail', f.detail, 'evidence', f.evidence,
        'nextStep', f.next_step, 'noticedAt', f.noticed_at, 'openedAt', f.opened_at)
$$;

-- The end of a pass. What it did not see starts its grace anew, and is resolved if its rule ran to
-- the end or has left the config.
create or replace function lockstep.close_findings(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
declare
    v_resolved jsonb;
begin
    delete from lockstep.finding_records
    where resolved_at is null and status = 'suspected' and pass < (p_task->>'pass')::bigint;
    with resolved as (
        update lockstep.finding_records set status = 'resolved', resolved_at = now()
        where id = any (array(
            select id from lockstep.finding_records
            where resolved_at is null and pass < (p_task->>'pass')::bigint
                and not p_task->'unfinished' ? rule
            limit 1000))
        returning id, kind, business_id as "businessId"
    )
    select jsonb_agg(resolved) into v_resolved from resolved;
    return case when v_resolved is not null then jsonb_build_object('resolved', v_resolved) end;
end
$$;

-- The event for on_finding commits with the finding, so that runs once for each.
create or replace function lockstep.open_findings(p_task jsonb, p_state jsonb, p_answer jsonb)
returns jsonb language plpgsql
as $$
declare
    v_opened jsonb;
begin
    with opened as (
        update lockstep.finding_records f set status = 'open', opened_at = now()
        where id = any (array(
            select id from lockstep.finding_records
            where resolved_at is null and status = 'suspected' and pass = (p_task->>'pass')::bigint
                and noticed_at <= now() - lockstep.span(p_task, 'grace')
                -- Not before the engines were asked for instances that have no link.
                and (kind <> 'no_instance' or p_task->'listed' ? process)
            limit 200))
        returning lockstep.describe_finding(f) as finding
    )
    select jsonb_agg(finding) into v_opened from opened;
    if v_opened is not null and p_task ? 'source' then
        perform lockstep.inbox_store(jsonb_agg(jsonb_build_object(
            'source', p_task->'source', 'event_id', 'finding-' || (finding->>'id'),
            'event_type', finding->'kind', 'business_id', finding->'businessId',
            'body', encode(convert_to(finding::text, 'UTF8'), 'base64'))))
        from jsonb_array_elements(v_opened) as finding;
    end if;
    return case when v_opened is not null then jsonb_build_object('opened', v_opened) end;
end
$$;

-- Does 'ack' and leaves an audit row. Returns NULL, or why it does not apply.
create or replace function lockstep.finding_repair(
    p_action text, p_finding lockstep.findings, p_operator text, p_reason text)
returns text language plpgsql
as $$
begin
    update lockstep.finding_records
    set status = 'acknowledged', acknowledged_at = now(), acknowledged_by = p_operator
    where id = p_finding.id and status = 'open' and p_action = 'ack';
    if not found then
        return format('it is %s', (select status from lockstep.findings where id = p_finding.id));
    end if;
    insert into lockstep.operator_actions (operator, action, subject, business_id, reason)
    values (p_operator, 'findings ack', p_finding.id, p_finding.business_id, p_reason);
    return null;
end
$$;
