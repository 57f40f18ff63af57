"""One test's application: SQL functions, the models that call for them, and Lockstep between."""

import re
from contextlib import ExitStack

from harness.lockstep import Lockstep
from harness.models import Parallel, Process, Task
from harness.proxy import drop
from harness.waiting import wait_for_value, wait_until

LOG_SHOWN = 20_000  # Characters; pytest shows them only when the test fails.
_CREATED = re.compile(r"create (?:or replace )?(?:function|procedure) ([^(]+)\(")

CONTEXT = """
    create function context(job lockstep.job, out seen jsonb)
    language sql as 'select to_jsonb(job)'
"""


def function(body, *, arguments="", returns="void", name="handler"):
    """A PL/pgSQL handler that counts its attempt and leaves an effect before it runs `body`."""
    return f"""
        create or replace function {name}(job lockstep.job{arguments and ", "}{arguments})
        {returns and f"returns {returns}"} language plpgsql as $$
        declare
            attempt bigint := nextval('public.attempts');
        begin
            perform public.leave_effect(job);
            {body}
        end $$
    """


def returning(outcome, **options):
    """A handler that leaves an effect and returns `outcome`, an SQL expression."""
    return function(f"return {outcome};", returns="lockstep.outcome", **options)


def side_by_side(count):
    """A model for `Application.add`."""
    return lambda job: [Parallel([[Task(job)]] * count)]


class Application:
    def __init__(self, prefix, db, engine, proxy, unique):
        self.db = db
        self.engine = engine
        self.proxy = proxy
        self._prefix = prefix
        self._unique = unique
        self._cleanup = ExitStack()
        self.lockstep = self._add_lockstep(
            {
                "database": {"conninfo": db.conninfo, "pool": 4},
                "engine": {"type": engine.dialect, "url": proxy.url, "poll": "300ms"},
                "jobs": {"backoff": "100ms"},
                "reconciler": {"interval": "1d"},  # A pass changes what other tests wait for.
            }
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.proxy.heal()
        self._cleanup.close()

    def _add_lockstep(self, sections):
        lockstep = self._cleanup.enter_context(Lockstep(self._prefix, sections))
        self._cleanup.callback(_stop_and_inspect, lockstep)
        return lockstep

    def second_host(self):
        """Another Lockstep with the same settings, not yet started."""
        shared = {name: keys for name, keys in self.lockstep.sections.items() if name != "lockstep"}
        return self._add_lockstep(shared)

    def name(self, word):
        return f"{word}-{self._unique}"

    def define(self, sql):
        """The name of the function that `sql` names, or creates last. None stays None."""
        if created := _CREATED.findall(sql or ""):
            self.db.execute(sql)
            return created[-1]
        return sql

    def add(self, sql="take_effect", *, name="work", model=None, **settings):
        """Add a job type to the config, and deploy a process of the same name that calls for it.

        `sql` is as for `define`. `model` turns the job type into the process's steps, which by
        default are that one task.
        """
        work = Work(self, self.name(name), self.engine)
        work.configure(sql=self.define(sql), **settings)
        work.deploy(model(work.type) if model else [Task(work.type)])
        return work

    def serve(self, *arguments, **options):
        """`add`, then start Lockstep."""
        work = self.add(*arguments, **options)
        self.lockstep.start()
        return work

    def model_file(self, model, dialect=None):
        path = self.lockstep.home / f"{model.key}.bpmn"
        path.write_bytes(model.xml(dialect or self.engine.dialect))
        return path

    def engine_status(self, name="default"):
        return self.lockstep.status()["engines"][name]

    def wait_for_engine(self, state, name="default"):
        """Return the detail that `status` gives with that state."""

        def reached():
            status = self.engine_status(name)
            return status["state"] == state and status

        return wait_until(reached, f"engine {name} to be {state}").get("detail")

    def attempts(self):
        return self.db.value("select case when is_called then last_value else 0 end from attempts")

    def effects(self):
        return self.db.value("select count(*) from effects")

    def record(self, *columns):
        """Columns of the only row in lockstep.processed_jobs."""
        (row,) = self.db.rows(f"select {', '.join(columns)} from lockstep.processed_jobs")
        return row if len(columns) > 1 else row[0]


def _stop_and_inspect(lockstep):
    """Every test ends with a clean stop, no crash and no word from a sanitizer."""
    try:
        if lockstep.running:
            assert lockstep.stop() == 0
    finally:
        print(lockstep.config.read_text(), lockstep.log()[-LOG_SHOWN:], lockstep.command_errors)
    assert lockstep.sanitizer_reports() == []
    assert lockstep.crashes() == []


class Work:
    """A job type, and the process of the same name."""

    def __init__(self, app, job_type, engine):
        self.type = job_type
        self._app = app
        self._engine = engine

    def on(self, engine):
        """The same job type on another engine."""
        return Work(self._app, self.type, engine)

    def configure(self, **settings):
        self._app.lockstep.configure({f"job {self.type}": settings})

    def deploy(self, steps, *, tenant=None, **options):
        retries = self._app.lockstep.sections[f"job {self.type}"].get("retries", 3)
        return self._engine.deploy(Process(self.type, steps, retries=retries, **options), tenant)

    def start(self, variables={}, **options):
        return self._engine.start(self.type, variables, **options)

    def start_many(self, count):
        return [self.start() for _ in range(count)]

    def run(self, variables={}, **options):
        """Start an instance and return its variables once it has finished."""
        return self.result(self.start(variables, **options))

    def commit_unreported(self, variables={}, **options):
        """Run Lockstep until a job is committed, and kill it before the engine hears of that."""
        proxy = self._app.proxy
        with proxy.on_request(proxy.complete, drop, times=None):
            self._app.lockstep.start()
            instance = self.start(variables, **options)
            proxy.wait_for(proxy.complete)
            self._app.lockstep.kill()
        return instance

    def result(self, instance):
        def finished():
            assert [each for each in self.incidents() if each.instance == instance] == []
            return self._engine.finished(instance)

        wait_until(finished, "the instance to finish")
        return self._engine.variables(instance)

    def wait_until_finished(self, instances, **options):
        wait_for_value(lambda: self._engine.count_finished(self.type), instances, **options)

    def incidents(self):
        return self._engine.incidents(self.type)

    def wait_for_incident(self):
        (incident,) = wait_until(self.incidents, "an incident")
        return incident

    def failures(self):
        return self._engine.failures(self.type)

    def jobs(self):
        return self._engine.jobs(self.type)

    def status(self):
        return self._app.lockstep.status()["jobs"][self.type]

    def wait_for_status(self, **fields):
        wait_for_value(lambda: {key: self.status()[key] for key in fields}, fields)

    def metric(self, name, **labels):
        return self._app.lockstep.metric(name, job_type=self.type, **labels)

    def assert_nothing_spent(self):
        assert self.incidents() == []
        assert self.failures() == []

    def assert_done_once(self, jobs, *, instances=None, **options):
        """All instances finish, each job has one effect, and no retry was spent on the way."""
        self.wait_until_finished(instances or jobs, **options)
        effects = self._app.db.rows("select count(*), count(distinct job_id) from effects")
        assert effects == [(jobs, jobs)]
        self.assert_nothing_spent()


class Gate:
    """Holds handlers in the middle of their transaction, at their call of pass_gate()."""

    def __init__(self, db):
        self._db = db
        self._connection = None

    def __enter__(self):
        self.close()
        return self

    def __exit__(self, *_):
        self.open()

    def close(self):
        self._connection = self._db.connect()
        self._connection.execute("select pg_advisory_lock(7)")

    def open(self):
        self._connection.close()

    def waiting(self):
        """The backends that stand at the gate."""
        return self._db.column(
            "select pid from pg_locks join pg_database on oid = database"
            " where datname = current_database() and locktype = 'advisory' and not granted"
        )

    def wait_for(self, handlers=1):
        wait_for_value(lambda: len(self.waiting()), handlers)
