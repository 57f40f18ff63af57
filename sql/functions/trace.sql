-- All that lockstepctl trace shows.

-- p_silent says, for each engine that did not answer, why. The weightiest diagnosis comes last.
create or replace function lockstep.trace(
    p_id text, p_instances jsonb, p_silent jsonb, p_settings jsonb, p_limit integer)
returns jsonb language plpgsql stable
set jit = off set timezone = 'UTC'
as $$
declare
    v_rows jsonb := (select coalesce(jsonb_agg(r), '[]') from lockstep.business_rows(p_id, p_settings) r);
    v_addresses tid[];
    v_events lockstep.outbox_queue[];
    v_found lockstep.diagnosis[];
    v_timeline jsonb;
    v_entries bigint;
begin
    select array_agg(address), array_agg(event) into v_addresses, v_events
    from lockstep.queued_for(p_id);
    select jsonb_agg(to_jsonb(t) - '{step, queued, address, entries}'::text[]
            || jsonb_build_object('time', lockstep.utc(happened_at, '.MS')) order by happened_at, step),
        max(entries) into v_timeline, v_entries
    from (select *, count(*) over () as entries from (
              select * from lockstep.timeline_rows
              where business_id = any (lockstep.story_ids(p_id, p_instances))
                  and business_id in (p_id, instance_id) and not queued
              union all
              select * from lockstep.timeline_rows where address = any (v_addresses) and queued) as every
          order by happened_at desc, step desc limit p_limit) as t;

    v_found := array(select d from lockstep.diagnose_waits(p_id, p_instances, array(
            select e->>'name' from jsonb_array_elements(v_timeline) as e
            where e->>'kind' = 'message' and e->>'status' not in ('enqueued', 'delivered', 'skipped'))) d)
        || array(select d from lockstep.diagnose_rows(p_id, v_rows, p_instances, v_events) d)
        || array(select d from lockstep.diagnose_inbox(p_id) d)
        || array(select d from lockstep.diagnose_jobs(p_id, p_instances, p_settings) d);
    if v_timeline @? '$[*] ? (@.kind == "message")' then
        v_found := v_found || array(select d from lockstep.diagnose_messages(p_id, p_instances, v_events) d);
    end if;
    if v_events is not null then
        v_found := v_found || array(select d from lockstep.diagnose_outbox(v_events) d);
    end if;
    -- A finding that only repeats a problem found above is left to the timeline.
    v_found := v_found || array(
        select (kind, case status when 'open' then 'problem' else 'note' end,
            concat('Finding ', id, ' (', kind, ') is ', status, ': ' || rtrim(detail, '.'), '. ', next_step),
            case status when 'open' then array[lockstep.ctl('findings ack', id::text)] end)::lockstep.diagnosis
        from lockstep.findings
        where business_id = p_id and resolved_at is null
            and not (kind in ('no_instance', 'instance_outlives_row', 'incident', 'outbox_stuck',
                              'inbox_uncorrelated')
                     and exists (select from unnest(v_found) d where d.weight = 'problem'))
        order by id limit 20);
    if not exists (select from unnest(v_found) where weight <> 'note') then
        v_found := v_found || (select case
            when bool_or(running or state = 'unknown')
                then lockstep.diagnose('running', 'waiting', 'Nothing here holds the process up.')
            else lockstep.diagnose('finished', 'note', 'Nothing waits.') end
            from lockstep.instance_states(p_instances));
    end if;

    return jsonb_build_object('business_id', p_id, 'time', lockstep.utc(now()),
        'timeline', coalesce(v_timeline, '[]'), 'now', lockstep.describe_now(v_rows, p_instances),
        'diagnoses', (
            select jsonb_agg(jsonb_build_object('kind', kind, 'weight', weight, 'why', why,
                    'help', coalesce(help, '{}'))
                order by array_position(array['note', 'waiting', 'problem'], weight), ordinality)
            from unnest(v_found) with ordinality),
        'limits', to_jsonb(array(
            select format('%s earlier entries are left out; --limit shows more.', v_entries - p_limit)
            where v_entries > p_limit
            union all
            select 'The outbox is long, so its unfinished events were looked up by key only.'
            where lockstep.queue_is_long()
            union all
            select format('No answer from %s. What follows goes by the records.', value)
            from jsonb_each_text(p_silent))));
end
$$;
