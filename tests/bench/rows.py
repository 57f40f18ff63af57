"""What is compared with what, and the ratio that Lockstep aims for."""

from dataclasses import dataclass

from harness.models import Dialect


@dataclass(frozen=True)
class Workload:
    title: str
    unit: str
    delay_ms: int | None = None  # Of the endless engine; None stands for the real one.

    @property
    def real(self) -> bool:
        return self.delay_ms is None


NEAR = Workload("Endless engine, no delay", "jobs/s", delay_ms=0)
FAR = Workload("Endless engine, 5 ms away", "jobs/s", delay_ms=5)
BACKLOG = Workload("Real engine, waiting tasks", "s")
PARALLEL = Workload("Real engine, parallel tasks", "s")
IDLE = Workload("Real engine, idle, start to effect", "ms")


@dataclass(frozen=True)
class Row:
    """`subject` is held against the best of `peers`; a ratio above 1 is in its favour."""

    name: str
    workload: Workload
    peers: tuple[str, ...]
    target: float
    subject: str = "lockstep"
    compares_memory: bool = False


def rows_of(dialect: Dialect) -> list[Row]:
    # Camunda 8's client does not wait for completions, so it may need no more threads for a delay.
    far_peers = ("java-call-128",) if dialect == "camunda7" else ("java-call-8", "java-call-128")
    endless = [
        Row("jdbc", NEAR, ("java-jdbc-8", "java-jdbc-16"), 2),
        Row("call", NEAR, ("java-call-8",), 1.25),
        Row("group", NEAR, ("java-call-8",), 2, subject="lockstep-group"),
        Row("delay", FAR, far_peers, 1.5),
        Row("memory", FAR, far_peers, 8, compares_memory=True),
    ]
    # Several clients lose on parallel tasks: their completions conflict, then sit out the lock.
    real = [
        Row("backlog", BACKLOG, ("java-call-3",), 1.2),
        Row("parallel", PARALLEL, ("java-call-default", "java-call-1"), 1.5),
        Row("idle", IDLE, ("java-call-1",), 1),
    ]
    return endless + real if dialect == "camunda7" else endless
