"""How large a run is."""

from dataclasses import dataclass

from harness.camunda7 import QUICK_JVM


@dataclass(frozen=True)
class Plan:
    jobs: int  # At least; so too the faults.
    faults: int
    packing_steps: int  # Cheap jobs in a row, for each order.
    orders_at_once: int
    kills_jvms: bool  # The engine and Kafka take many seconds to come back.
    engine_jvm: tuple[str, ...]

    @property
    def orders(self) -> int:
        """Besides its packing steps, an order has at least five jobs."""
        return -(-self.jobs // (self.packing_steps + 5))


SHORT = Plan(600, 60, 10, 20, kills_jvms=False, engine_jvm=QUICK_JVM)
LONG = Plan(50_000, 500, 45, 150, kills_jvms=True, engine_jvm=QUICK_JVM)
