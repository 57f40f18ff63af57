-- "Once" for a handler that has its own connection to the database.

-- NULL means that the key is now claimed, and the work should be done in this transaction.
-- A repeat waits for the first to end, and then gets its result.
create or replace function lockstep.begin_job(key text, business_id text default null)
returns jsonb language plpgsql
as $$
#variable_conflict use_variable
declare
    v_claim lockstep.job_claims;
begin
    perform lockstep.commit_durably();
    -- The repeat writes too, so that its answer waits for standbys as the first one did.
    insert into lockstep.job_claims as c (key, business_id)
    values (lockstep.checked_name(key, 'key'), lockstep.checked_option(business_id, 'business_id'))
    on conflict on constraint job_claims_pkey do update set replays = c.replays + 1
    returning * into v_claim;
    if v_claim.replays > 0 and v_claim.result is null then
        raise object_not_in_prerequisite_state using
            message = format('the job with the key %L was begun, and has no result', key),
            hint = 'Call begin_job once, and finish_job in the same transaction.';
    end if;
    return v_claim.result;
end
$$;

create or replace function lockstep.finish_job(key text, result jsonb)
returns void language plpgsql
as $$
#variable_conflict use_variable
begin
    update lockstep.job_claims c set result = coalesce(result, 'null')
    where c.key = key and c.result is null;
    if not found then
        raise object_not_in_prerequisite_state using message = format(
            'the job with the key %L was not begun, or is finished', key);
    end if;
end
$$;
