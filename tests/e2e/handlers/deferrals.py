"""Deferred jobs, as an application answers them and an operator sees them."""

from harness.waiting import wait_for_value

PAID = """lockstep.complete('{"paid": true}')"""


def resolution(outcome=PAID):
    return f"select lockstep.resolve_job(%s, {outcome})"


class Deferrals:
    def __init__(self, db):
        self._db = db

    def resolve(self, job, outcome=PAID):
        return self._db.value(resolution(outcome), job)

    def having(self, status):
        query = "select job_id from lockstep.deferred_jobs where status = %s order by deferred_at"
        return self._db.column(query, status)

    def wait_for(self, count=1, status="waiting"):
        """Return the ids of the jobs with `status`, once there are `count`."""
        wait_for_value(lambda: len(self.having(status)), count)
        return self.having(status)
