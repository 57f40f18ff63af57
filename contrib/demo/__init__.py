"""Drives the shop example. README.md says which files to read first."""

from pathlib import Path

FILES = Path(__file__).resolve().parent
PROCESS = "order-fulfillment"
