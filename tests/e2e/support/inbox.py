"""The inbox, as its senders and callers see it. Every answer is held against the description."""

import http.client
import json
import re
import select
import uuid
from contextlib import closing

from e2e.support import openapi
from harness.processes import LOOPBACK, free_port, wait_until_gone
from harness.waiting import PATIENCE, wait_for_value
from harness.web import Reply

DONE = "processed"
TOKEN = "token-of-the-shop"
STREAM = {"Accept": "text/event-stream"}


def handler(body, *, context="event lockstep.event", arguments="", returns="void"):
    """A PL/pgSQL function that counts its attempt and leaves an effect before it runs `body`."""
    return f"""
        create or replace function handler({context}{arguments and ", "}{arguments})
        returns {returns} language plpgsql as $$
        declare
            attempt bigint := nextval('public.attempts');
        begin
            insert into public.effects (job_id) values ('handler');
            {body}
        end $$
    """


def prefer(seconds):
    return {"Prefer": f"wait={seconds}"}


def encode(body):
    return json.dumps(body).encode() if isinstance(body, dict | list) else body


class Call:
    """A request that has been sent, on a connection of its own."""

    def __init__(self, connection, method, target):
        self.connection = connection
        self._request = method, target

    def answered(self):
        readable = select.poll()
        readable.register(self.connection.sock, select.POLLIN)
        return bool(readable.poll(0))

    def reply(self):
        with closing(self.connection):
            reply = Reply.read(self.connection)
        openapi.check_reply(*self._request, reply)
        return reply

    def events(self):
        """The data of each server-sent event, as it arrives. Its state is the event's name."""
        with closing(self.connection), self.connection.getresponse() as response:
            self.headers = {name.lower(): value for name, value in response.getheaders()}
            openapi.check_reply(*self._request, Reply(b"", self.headers, response.status))
            assert self.headers["content-type"].startswith("text/event-stream")
            fields = {}
            for line in response:
                if text := line.decode().rstrip("\r\n"):
                    name, _, value = text.partition(":")
                    fields[name] = value.removeprefix(" ")
                elif "data" in fields:
                    data = json.loads(fields.pop("data"))
                    openapi.check_schema("Wait", data)
                    assert fields.pop("event") == data["state"]
                    yield data


class Inbox:
    """Gives `lockstep` a listener. With `tls`, a client's context, requests go over HTTPS."""

    def __init__(self, lockstep, db):
        self.lockstep = lockstep
        self.port = free_port()
        self.tls = None
        self._db = db
        self.configure(listen=f"{LOOPBACK}:{self.port}")

    def configure(self, **settings):
        self.lockstep.configure({"inbox": settings})

    def add_source(self, sql="note_event", *, name="payments", **settings):
        """`sql` names the function, or creates it."""
        defaults = {"type": "http", "auth": "none", "business_id": "/order", "backoff": "50ms"}
        self._add(f"source {name}", sql, defaults | settings)

    def add_command(self, sql="note_command", *, name="submit", **settings):
        self._add(f"command {name}", sql, {"token": TOKEN} | settings)

    def _add(self, section, sql, settings):
        if created := re.search(r"function (\w+)\(", sql or ""):
            self._db.execute(sql)
            sql = created[1]
        self.lockstep.configure({section: {"sql": sql, **settings}})

    def secret_file(self, *lines, name="secrets"):
        path = self.lockstep.home / name
        path.write_text("".join(f"{line}\n" for line in lines))
        path.chmod(0o600)
        return path

    def reload(self):
        """Return once only the new settings are in use."""
        old = self.lockstep.child("inbox")
        self.lockstep.ctl("reload")
        wait_until_gone([old])

    def connect(self):
        address = {"host": LOOPBACK, "port": self.port, "timeout": 2 * PATIENCE}
        if self.tls:
            connection = http.client.HTTPSConnection(**address, context=self.tls)
        else:
            connection = http.client.HTTPConnection(**address)
        connection.connect()
        return connection

    def send(self, method, target, body=None, headers={}):
        """A header whose value is None is left out."""
        connection = self.connect()
        present = {name: value for name, value in headers.items() if value is not None}
        connection.request(method, target, encode(body), present)
        return Call(connection, method, target)

    def post(self, body, headers={}, *, source="payments"):
        return self.send("POST", f"/events/{source}", body, headers).reply()

    def store(self, event_id, order=None, *, source="payments", **fields):
        """Post a new event, which must be accepted."""
        body = {"id": event_id, **({"order": order} if order else {}), **fields}
        reply = self.post(body, source=source)
        assert (reply.status, reply.json) == (202, {"id": event_id, "status": "pending"})
        return event_id

    def begin(self, body={}, headers={}, *, name="submit", key=None, token=TOKEN):
        """Send a command, by default with a new key."""
        usual = {"Authorization": f"Bearer {token}", "Idempotency-Key": key or str(uuid.uuid4())}
        return self.send("POST", f"/commands/{name}", body, usual | headers)

    def command(self, *arguments, **options):
        return self.begin(*arguments, **options).reply()

    def follow(self, pending, headers={}):
        """Go on with the wait that a reply left pending."""
        assert pending.status == 202
        return self.send("GET", pending.headers["location"], headers=headers)

    def hold_commits(self):
        """Make each transaction that stores an event wait at the Gate as it commits."""
        self._db.execute(
            "create function at_gate() returns trigger language plpgsql"
            " as 'begin perform public.pass_gate(); return null; end';"
            "create constraint trigger held after insert on lockstep.inbox_records"
            " initially deferred for each row execute function at_gate()"
        )

    def event(self, event_id):
        query = "select to_jsonb(e) from lockstep.inbox_events e where event_id = %s"
        return self._db.value(query, event_id)

    def statuses(self):
        """How many events there are of each status."""
        return dict(self._db.rows("select status, count(*) from lockstep.inbox_events group by 1"))

    def wait_for(self, event_id, status=DONE):
        """Return the event's row, once it has the status."""
        try:
            wait_for_value(lambda: self.event(event_id)["status"], status)
        except TimeoutError as error:
            error.add_note(str(self.event(event_id)))
            raise
        return self.event(event_id)

    def wait_for_all(self, done=0, *, timeout=PATIENCE, **others):
        wait_for_value(self.statuses, ({DONE: done} if done else {}) | others, timeout)

    def catch_up(self):
        """Return once the executor has handled events younger than all before the call."""
        for _ in range(2):
            marker = f"marker-{uuid.uuid4()}"
            self.wait_for(self.store(marker, marker))

    def handled(self):
        """The ids and keys that left an effect, in the order in which they did."""
        return self._db.column("select job_id from effects where job_id !~ '^marker' order by id")

    def wait_for_waiters(self, count):
        wait_for_value(lambda: self.lockstep.status()["inbox"]["waiters"], count)
