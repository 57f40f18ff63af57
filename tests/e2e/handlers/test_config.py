"""A mistake in a handler's settings is named with its place."""

import re

import pytest

from harness.lockstep import Lockstep
from harness.processes import LOOPBACK, free_port

URL = f"http://{LOOPBACK}:{free_port()}"
HTTP = f"http = {URL}"
RESULTS = "[inbox]\nlisten = 127.0.0.1:1\n[source back]\ntype = http\nauth = none\nresults = yes"

# What is added to a sound file, and a part of the answer.
MISTAKES = {
    "sql and http": (f"[job a]\nsql = f\n{HTTP}", "http"),
    "http and exec": (f"[job a]\n{HTTP}\nexec = /bin/cat", "exec"),
    "nothing to route to": ("[job a]", "another handler"),
    "apply beside sql": ("[job a]\nsql = f\napply = g", "apply"),
    "not a URL": ("[job a]\nhttp = shop/ship", "http"),
    "another scheme": ("[job a]\nhttp = ftp://127.0.0.1/ship", "http"),
    "a relative program": ("[job a]\nexec = ./ship.py", "absolute"),
    "an open quote": ("[job a]\nexec = /bin/cat 'a", "quot"),
    "a variable without a value": ("[job a]\nexec = /bin/cat\nenv = A", "env"),
    "an open quote in env": ('[job a]\nexec = /bin/cat\nenv = A=1 B="x y', "quote"),
    "an apostrophe in env": ("[job a]\nexec = /bin/cat\nenv = A=it's", "quote"),
    "a comment after a quote in env": ('[job a]\nexec = /bin/cat\nenv = A="x" # y', "comment"),
    "env without exec": (f"[job a]\n{HTTP}\nenv = A=1", "not used with http"),
    "a token without http": ("[job a]\nexec = /bin/cat\ntoken = t", "not used with exec"),
    "no room for jobs": (f"[job a]\n{HTTP}\nmax_pending = 0", "whole number"),
    "an unknown destination": (f"{RESULTS}\n[job a]\ndispatch = nowhere", "nowhere"),
    "results and sql": (f"{RESULTS}\nsql = f", "results"),
    "a handler that does nothing": ("[handler crm/notify]\ntimeout = 1s", "sql"),
    "a handler of two kinds": (f"[handler crm/notify]\nsql = f\n{HTTP}", "http"),
    "no action": (f"[handler crm]\n{HTTP}", "ACTION"),
    "an empty action": (f"[handler crm//2]\n{HTTP}", "ACTION"),
    "four parts": (f"[handler crm/notify/2/b]\n{HTTP}", "ACTION"),
    "a job's setting": (f"[handler crm/notify]\n{HTTP}\nlock = 5s", "lock"),
}


@pytest.fixture
def lockstep(prefix):
    sections = {
        "database": {"conninfo": "dbname=shop"},
        "engine": {"type": "camunda7", "url": URL},
    }
    with Lockstep(prefix, sections) as lockstep:
        yield lockstep
        assert lockstep.sanitizer_reports() == [], lockstep.command_errors


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_exits_78_with_its_line_and_a_hint(lockstep, mistake):
    lines, advice = MISTAKES[mistake]
    sound = lockstep.config.read_text()
    lockstep.config.write_text(f"{sound}{lines}\n")

    complaint = lockstep.ctl("check", "--offline", expect=78).stderr

    line, text = re.fullmatch(rf"{lockstep.config}:(\d+): (.+\nhint: .+)\n", complaint).groups()
    assert int(line) > len(sound.splitlines())
    assert advice in text


@pytest.mark.parametrize("env", ["hunter2 A=1", 'A="hunter2'])
def test_a_malformed_env_is_not_quoted_back(env, lockstep):
    lockstep.configure({"job a": {"exec": "/bin/cat", "env": env}})

    assert "hunter2" not in lockstep.ctl("config", expect=78).stderr
