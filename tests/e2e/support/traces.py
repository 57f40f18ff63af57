"""An operator who reads traces, and does what they say."""

import shlex

from harness.waiting import wait_until

REASON = "the trace said so"


class Trace:
    def __init__(self, document):
        self.document = document
        self.diagnoses = document["diagnoses"]
        self.kinds = [diagnosis["kind"] for diagnosis in self.diagnoses]
        self.problems = [d["kind"] for d in self.diagnoses if d["weight"] == "problem"]
        self.entries = [(entry["kind"], entry["status"]) for entry in document["timeline"]]
        self.instances = [item for item in document["now"] if "instance_id" in item]
        self.waits = [(w["kind"], w["element"]) for i in self.instances for w in i["waits"]]

    def __getitem__(self, kind):
        (diagnosis,) = (each for each in self.diagnoses if each["kind"] == kind)
        return diagnosis


class Operator:
    def __init__(self, lockstep, db):
        self._lockstep = lockstep
        self._db = db

    def trace(self, id, *options):
        return Trace(self._lockstep.ctl_json("trace", *options, "--", id))

    def wait_for(self, id, kind):
        """A trace made after this diagnosis has shown; the first may have caught a move midway."""
        try:
            wait_until(lambda: kind in self.trace(id).kinds, f"the diagnosis {kind}")
        except TimeoutError as error:
            error.add_note(self._lockstep.ctl("trace", "--", id).stdout)
            raise
        return self.trace(id)

    def follow(self, help):
        """Runs one line of a diagnosis's help, as a shell or psql would."""
        if help.startswith("select"):
            self._db.execute(help)
            return
        program, *words = shlex.split(help)
        assert program == "lockstepctl"
        self._lockstep.ctl(*(REASON if word == "TEXT" else word for word in words))

    def repair(self, *arguments, expect=0):
        return self._lockstep.ctl_json(*arguments, "--reason", REASON, expect=expect)

    def actions(self):
        """What is audited; each row must name this operator and the reason."""
        rows = self._db.rows(
            "select action, subject, business_id, operator, reason"
            " from lockstep.operator_actions order by position"
        )
        assert all(row[3].endswith(f" as {self._db.user}") and row[4] == REASON for row in rows)
        return [row[:3] for row in rows]
