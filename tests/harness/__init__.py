"""Real servers and clients for the tests, the benchmark and the demo. Nothing here needs pytest."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
