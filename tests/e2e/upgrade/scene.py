"""The application whose database the fixtures hold: its settings, models and running instances."""

from e2e.support.inbox import Inbox
from harness import BUILD
from harness.models import Process, Receive, UserTask

FIXTURES = BUILD.parent / "tests/fixtures"
DEDUPED = {"destination": "hooks", "event_type": "delivered", "key": "done", "dedupe_key": "once"}


class Scene:
    """Each engine makes up its own ids, so a fixture has "<name>" for each one in `ids`."""

    def __init__(self, app, unique, hooks_url):
        self.app = app
        self.inbox = Inbox(app.lockstep, app.db)
        self.ids = {"unique": unique}
        self.works = {
            "unreported": app.add("take_effect", name="unreported"),
            "failed": app.add("fail_until_repaired", name="failed", backoff="10m"),
            "deferred": app.add("defer_a_day", name="deferred"),
            "answered": app.add("defer_a_day", name="answered"),
            "dispatched": app.add(None, name="dispatched", dispatch="hooks", timeout="1d"),
        }
        self.review, self.payment, self.paid = map(app.name, ("review", "payment", "paid"))
        app.engine.deploy(Process(self.review, [UserTask("review")]))
        app.engine.deploy(Process(self.payment, [Receive(self.paid)]))
        app.lockstep.configure(
            {
                "engine": {"settle": "1s"},
                "destination hooks": {"type": "http", "url": hooks_url},
            }
        )
        self.inbox.add_source()
        self.inbox.add_source(None, name="results", results="yes", event_id=None, business_id=None)
        self.inbox.add_command()
        self.inbox.add_command("start_order", name="start", wait="user_task")

    def start_job(self, name):
        self.ids[f"{name} instance"] = self.works[name].start()
        (job,) = self.works[name].jobs()
        self.ids[f"{name} job"] = job.id

    def command(self):
        return self.inbox.command({"a": 1}, key="before the upgrade")

    def wizard(self, headers):
        body = {"process": self.review, "order": self.app.name("waited-for")}
        return self.inbox.command(body, headers, name="start", key="wizard")
