"""Compiles the benchmark's own C programs."""

import functools
import os
import subprocess
from pathlib import Path

from bench import SOURCE
from harness import BUILD

FLAGS = ["-O2", "-std=gnu23", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]
LIBRARIES = ["glib-2.0", "json-c"]


@functools.cache
def build(name: str, folder: str, *shared: str) -> Path:
    """From every C file in `folder`, and the files `shared` with other programs."""
    program = BUILD / "bench" / name
    program.parent.mkdir(parents=True, exist_ok=True)
    libraries = subprocess.check_output(["pkg-config", "--cflags", "--libs", *LIBRARIES], text=True)
    sources = [*sorted((SOURCE / folder).glob("*.c")), *(SOURCE / path for path in shared)]
    fresh = program.with_suffix(f".{os.getpid()}")  # Another run may be using the program.
    compiler = os.environ.get("CC", "gcc").split()
    subprocess.run([*compiler, *FLAGS, "-o", fresh, *sources, *libraries.split()], check=True)
    return fresh.replace(program)
