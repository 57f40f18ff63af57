"""Validation against the schemas in the vendor's Apache-2.0 JavaScript client for 8.9.

They are installed and exported under build/ on first use, and never committed.
"""

import fcntl
import functools
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import fastjsonschema

from harness import BUILD

_HERE = Path(__file__).parent
_SOURCES = (_HERE / "package.json", _HERE / "export.mjs")
# Python's regular expressions have no Unicode classes.
_PORTABLE_PATTERNS = {r"[\p{L}_]": r"[^\W\d]", r"\p{L}\p{N}_": r"\w"}


def complaint(name, value):
    """What the named schema has against the value, or None."""
    try:
        _validator(name)(value)
    except fastjsonschema.JsonSchemaValueException as error:
        return f"{name}: {error.message}"
    return None


@functools.cache
def export():
    """The folder of exported schemas. One process makes it while the others wait."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()
    folder = BUILD / "camunda8-schemas" / digest[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            for source in _SOURCES:
                shutil.copy(source, folder)
            quietly = ["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
            subprocess.run(["npm", "install", "--ignore-scripts", *quietly], cwd=folder, check=True)
            subprocess.run(["node", "export.mjs"], cwd=folder, check=True)
            (folder / "done").touch()
    return folder


@functools.cache
def _validator(name):
    schema = json.loads((export() / f"{name}.json").read_text(), object_hook=_port_pattern)
    return fastjsonschema.compile(schema, use_default=False)


def _port_pattern(node):
    if isinstance(node.get("pattern"), str):
        for original, portable in _PORTABLE_PATTERNS.items():
            node["pattern"] = node["pattern"].replace(original, portable)
    return node
