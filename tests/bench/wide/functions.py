"""The public SQL functions. Each call is rolled back, so no flush is in its time."""

import uuid
from dataclasses import dataclass

from bench.wide.scenes import Input, Scene, seconds
from harness.postgres import Database

DEFINE = """define_transitions('bench.orders', '{"NEW": ["PAID"]}')"""
BEGIN_JOB = "begin_job(%(id)s, %(key)s)"
BEGIN_COMMAND = "begin_command('bench', %(id)s, %(key)s, %(variables)s)"
STORED = (Scene.BYTES, Scene.ROWS, Scene.HOT)


@dataclass(frozen=True)
class Function:
    """`after` is called first in the transaction, and is not timed."""

    call: str
    scenes: tuple[Scene, ...] = STORED
    after: str | None = None

    @property
    def name(self) -> str:
        return self.call.partition("(")[0]


FUNCTIONS = [
    Function("start_process('bench', %(key)s, %(variables)s, dedupe_key => %(id)s)"),
    Function("send_message('paid', %(key)s, %(variables)s)"),
    Function("cancel_process('bench', %(key)s)", (Scene.ROWS, Scene.HOT)),
    Function("complete_user_task(%(id)s, %(variables)s, %(key)s)"),
    Function("publish('bench', 'paid', %(key)s, %(variables)s)"),
    Function("complete(%(variables)s)", (Scene.BYTES,)),
    Function("bpmn_error('LATE', 'late', %(variables)s)", (Scene.BYTES,)),
    Function("fail(%(variables)s)", (Scene.BYTES,)),
    Function("ignore(%(variables)s)", (Scene.BYTES,)),
    Function("reject(409, %(variables)s)", (Scene.BYTES,)),
    Function("defer(interval '1h')", (Scene.ROWS,)),
    Function("correlation_id()", (Scene.ROWS,)),
    Function("resolve_job(%(id)s, lockstep.complete(%(variables)s))", (Scene.BYTES, Scene.ROWS)),
    Function(BEGIN_JOB, (Scene.ROWS, Scene.HOT)),
    Function("finish_job(%(id)s, %(variables)s)", after=BEGIN_JOB),
    Function(BEGIN_COMMAND),
    Function("finish_command('bench', %(id)s, %(variables)s)", after=BEGIN_COMMAND),
    Function(DEFINE, (Scene.ROWS,)),
    Function("transition('bench.orders', 'order-2', 'PAID')", (Scene.ROWS,), DEFINE),
    Function("try_transition('bench.orders', 'order-2', 'PAID')", (Scene.ROWS,), DEFINE),
    Function("grant_worker('needs_password')", (Scene.ROWS,)),
]
SCENES = {function.name: function.scenes for function in FUNCTIONS}


def measure(given: Input, database: Database) -> dict[str, float]:
    with database.connect() as connection:

        def call(function: Function) -> float:
            values = {"id": str(uuid.uuid4()), "key": given.key(), "variables": given.variables()}
            with connection.transaction(force_rollback=True):
                if function.after:
                    connection.execute(f"select lockstep.{function.after}", values)
                # The result stays in the server, as a handler's does.
                query = f"select pg_column_size(lockstep.{function.call})"
                return seconds(connection.execute, query, values)

        def milliseconds(function: Function) -> float:
            call(function)  # The session compiles it.
            return given.repeat(lambda: call(function))

        chosen = (f for f in FUNCTIONS if given.scene in (Scene.SMALL, *f.scenes))
        return {function.name: milliseconds(function) for function in chosen}
