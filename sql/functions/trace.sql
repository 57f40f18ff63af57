-- All that lockstepctl trace shows.

create or replace function lockstep.story_entries(p_id text, p_story_ids text[], p_queued tid[])
returns setof lockstep.timeline_rows language sql stable
as $$
    select * from lockstep.timeline_rows
    where business_id = any ($2) and business_id in ($1, instance_id) and not queued
    union all
    select * from lockstep.timeline_rows where address = any ($3) and queued
$$;

-- Counting is a second pass, which only a long story needs, and which writes no summaries.
create or replace function lockstep.latest_entries(
    p_id text, p_instances jsonb, p_queued tid[], p_limit integer)
returns jsonb language plpgsql stable
as $$
declare
    v_ids text[] := lockstep.story_ids(p_id, p_instances);
    v_timeline jsonb;
    v_left_out bigint := 0;
begin
    select coalesce(jsonb_agg(to_jsonb(latest) - '{step, queued, address}'::text[]
        || jsonb_build_object('time', lockstep.utc(happened_at, '.MS'))
        order by happened_at, step), '[]') into v_timeline
    from (select * from lockstep.story_entries(p_id, v_ids, p_queued)
          order by happened_at desc, step desc limit p_limit) as latest;
    if jsonb_array_length(v_timeline) = p_limit then
        select count(*) - p_limit into v_left_out from lockstep.story_entries(p_id, v_ids, p_queued);
    end if;
    return jsonb_build_object('left_out', v_left_out, 'timeline', v_timeline);
end
$$;

-- A finding that only repeats a problem which is known already is left to the timeline.
create or replace function lockstep.diagnose_findings(p_id text, p_known lockstep.diagnosis[])
returns setof lockstep.diagnosis language sql stable
as $$
    select kind, case status when 'open' then 'problem' else 'note' end,
        concat('Finding ', id, ' (', kind, ') is ', status, ': ' || rtrim(detail, '.'), '. ',
            next_step),
        case status when 'open' then array[lockstep.ctl('findings ack', id::text)] end
    from lockstep.findings
    where business_id = $1 and resolved_at is null
        and not (kind in ('no_instance', 'instance_outlives_row', 'incident', 'outbox_stuck',
                          'inbox_uncorrelated')
                 and exists (select from unnest($2) d where d.weight = 'problem'))
    order by id limit 20
$$;

-- The weightiest comes last.
create or replace function lockstep.diagnose_all(
    p_id text, p_rows jsonb, p_instances jsonb, p_events lockstep.outbox_queue[], p_settings jsonb)
returns jsonb language plpgsql stable
as $$
declare
    v_all lockstep.diagnosis[];
    v_unreceived text[] := array(
        select name from unnest(p_events) where kind = 'message'
        union
        select name from lockstep.outbox_history
        where business_id = p_id and kind = 'message' and status not in ('delivered', 'skipped'));
begin
    v_all := array(select d from lockstep.diagnose_waits(p_id, p_instances, v_unreceived) d)
        || array(select d from lockstep.diagnose_rows(p_id, p_rows, p_instances, p_events) d)
        || array(select d from lockstep.diagnose_inbox(p_id) d)
        || array(select d from lockstep.diagnose_jobs(p_id, p_instances, p_settings) d)
        || array(select d from lockstep.diagnose_messages(p_id, p_instances, p_events) d)
        || array(select d from lockstep.diagnose_outbox(p_events) d);
    v_all := v_all || array(select d from lockstep.diagnose_findings(p_id, v_all) d);
    if not exists (select from unnest(v_all) where weight <> 'note') then
        select v_all || case when bool_or(running or state = 'unknown')
            then lockstep.diagnose('running', 'waiting', 'Nothing here holds the process up.')
            else lockstep.diagnose('finished', 'note', 'Nothing waits.') end
        into v_all from lockstep.instance_states(p_instances);
    end if;
    return jsonb_agg(
        jsonb_build_object('kind', kind, 'weight', weight, 'why', why, 'help', coalesce(help, '{}'))
        order by array_position(array['note', 'waiting', 'problem'], weight), ordinality)
    from unnest(v_all) with ordinality;
end
$$;

-- p_silent says, for each engine that did not answer, why.
create or replace function lockstep.trace(
    p_id text, p_instances jsonb, p_silent jsonb, p_settings jsonb, p_limit integer)
returns jsonb language plpgsql stable
set jit = off set timezone = 'UTC'
as $$
declare
    v_rows jsonb;
    v_addresses tid[];
    v_events lockstep.outbox_queue[];
    v_latest jsonb;
begin
    select coalesce(jsonb_agg(r), '[]') into v_rows from lockstep.business_rows(p_id, p_settings) r;
    select array_agg(address), array_agg(event) into v_addresses, v_events
    from lockstep.queued_for(p_id);
    v_latest := lockstep.latest_entries(p_id, p_instances, v_addresses, p_limit);
    return jsonb_build_object(
        'business_id', p_id,
        'time', lockstep.utc(now()),
        'timeline', v_latest->'timeline',
        'now', lockstep.describe_now(v_rows, p_instances),
        'diagnoses', lockstep.diagnose_all(p_id, v_rows, p_instances, v_events, p_settings),
        'limits', array(
            select v_latest->>'left_out' || ' earlier entries are left out; --limit shows more.'
            where v_latest->>'left_out' <> '0'
            union all
            select 'The outbox is long, so its unfinished events were looked up by key only.'
            where lockstep.queue_is_long()
            union all
            select format('No answer from %s. What follows goes by the records.', value)
            from jsonb_each_text(p_silent)));
end
$$;
