create or replace view lockstep.deferred_jobs as
select job_id, engine, job_type, instance_id, business_id,
    case when gone then 'gone'
         when exists (select from lockstep.job_answers a where a.job_id = d.job_id) then 'answered'
         when due_at is null or deadline < now() then 'expired'
         else 'waiting' end as status,
    deadline, deferred_at
from lockstep.deferrals d;
