"""How large a run is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    jobs: int  # At least; so too the faults.
    faults: int
    packing_steps: int  # Cheap jobs in a row, for each order.
    orders_at_once: int  # With too many, the engine spends its time on renewing short locks.
    kills_jvms: bool  # The engine and Kafka take many seconds to come back.

    @property
    def orders(self) -> int:
        """Besides its packing steps, an order has at least five jobs."""
        return -(-self.jobs // (self.packing_steps + 5))


SHORT = Plan(600, 60, 10, 20, kills_jvms=False)
LONG = Plan(50_000, 500, 45, 80, kills_jvms=True)
