"""Times Lockstep beside the official Java clients. `tests/bench/run --help` says how."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parent
