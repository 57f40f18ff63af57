"""A mistake in the config is named with its place; an oddly saved file reads like a clean one."""

import re

import pytest

from harness.lockstep import Lockstep
from harness.processes import free_port


@pytest.fixture
def lockstep(prefix):
    """These tests need no server: the config names a port on which nothing listens."""
    port = free_port()
    sections = {
        "database": {"conninfo": f"host=127.0.0.1 port={port} dbname=shop", "pool": 3},
        "engine": {"type": "camunda7", "url": f"http://127.0.0.1:{port}/engine-rest"},
        "jobs": {"retries": 5},
        "job Pay": {"sql": "shop.pay", "lock": "45s"},
    }
    with Lockstep(prefix, sections) as lockstep:
        yield lockstep
        assert lockstep.sanitizer_reports() == [], lockstep.command_errors


def effective(lockstep):
    """What `lockstepctl config` prints, by section and key."""
    sections = {}
    for line in lockstep.ctl("config").stdout.splitlines():
        if line.startswith("["):
            settings = sections[line.strip("[]")] = {}
        elif setting := re.fullmatch(r"(\w+) *= *(.*?)(?: +#.*)?", line):
            settings[setting[1]] = setting[2]
    return sections


def drop_in(lockstep, name, text):
    path = lockstep.home / "conf.d" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


# The section, the lines to add to it, the last of which is at fault, and a part of the answer.
MISTAKES = {
    "unknown key": ("job Pay", "retrys = 3", '"retries"'),
    "key of another section": ("job Pay", "pool = 3", "[database]"),
    "unknown section": ("job Pay", "[databse]", "databse"),
    "no equals sign": ("job Pay", "retries 3", "key = value"),
    "set twice": ("job Pay", "retries = 1\nretries = 2", "twice"),
    "duration without unit": ("job Pay", "timeout = 30", "30s"),
    "duration too short": ("jobs", "lock = 10ms", "1s"),
    "not a number": ("job Pay", "concurrency = many", "whole number"),
    "negative number": ("job Pay", "concurrency = -1", "whole number"),
    "overflowing number": ("job Pay", f"concurrency = {2**64 + 1}", "whole number"),
    "not a flag": ("job Pay", "group_commit = maybe", "yes or no"),
    "not a choice": ("lockstep", "log_level = loud", "debug"),
    "error path without a code": ("job Pay", "on_illegal = bpmn_error:", "CODE"),
    "no-break space in a list": ("job Pay", "process = a,\u00a0b", "no-break"),
    "no-break space in exec": ("job Pay", "[job b]\nexec = cat\u00a0-u", "no-break"),
    "unknown engine": ("job Pay", "engine = other", "other"),
    "job without a handler": ("job Pay", "[job Ship]", "sql"),
    "missing secret file": ("database", "password_file = absent.secret", "absent.secret"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_exits_78_with_file_line_and_hint(lockstep, mistake):
    section, lines, advice = MISTAKES[mistake]
    before, heading, after = lockstep.config.read_text().partition(f"[{section}]\n")
    if lines.startswith("["):
        before, heading, after = before + heading + after, "", ""
    faulty = f"{before}{heading}{lines}\n"
    lockstep.config.write_text(faulty + after)

    daemon = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert daemon.returncode == 78
    message, hint = daemon.stderr.splitlines()
    assert message.startswith(f"{lockstep.config}:{len(faulty.splitlines())}: ")
    assert hint.startswith("hint: ")
    assert advice in daemon.stderr
    assert lockstep.ctl("check", "--offline", expect=78).stderr == daemon.stderr


@pytest.mark.parametrize("content", [None, "[database]\n".encode("utf-16"), b"\xff\xfe=\n"])
def test_a_file_that_cannot_be_read_is_named(lockstep, content):
    lockstep.config.unlink()
    if content:
        lockstep.config.write_bytes(content)

    assert lockstep.ctl("config", expect=78).stderr.startswith(f"{lockstep.config}:")


def test_a_file_without_a_setting_says_what_to_do_next(lockstep):
    lockstep.config.write_text("[database]\n#conninfo = dbname=shop\n")

    daemon = lockstep.run(lockstep.lockstepd, "-c", lockstep.config)

    assert daemon.returncode == 78
    assert "not configured" in daemon.stderr
    assert "lockstepctl migrate" in daemon.stderr


def test_a_malformed_secret_is_not_quoted_back(lockstep):
    lockstep.configure({"database": {"conninfo": "password=hunter2 nonsense"}})

    assert "hunter2" not in lockstep.ctl("config", expect=78).stderr


ODD_SAVES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte order mark": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "no spaces": lambda text: text.replace(" = ", "="),
    "tabs and indentation": lambda text: text.replace(" = ", "\t=  ").replace("\n", " \t\n\n   "),
    "no-break spaces": lambda text: text.replace(" = ", "\u00a0=\u00a0"),
    "spaces in headings": lambda text: text.replace("[job Pay]", "[ job   Pay ]"),
    "upper case": lambda text: re.sub(r"(?m)^\[?\w+", lambda key: key[0].upper(), text),
    "comments": lambda text: text.replace("\n", "  # why\n; more\n"),
    "a long line": lambda text: f"# {'x' * 70_000} = 1\n{text}",
}


@pytest.mark.parametrize("oddity", ODD_SAVES)
def test_an_oddly_saved_file_reads_like_a_clean_one(lockstep, oddity):
    clean = effective(lockstep)

    lockstep.config.write_bytes(ODD_SAVES[oddity](lockstep.config.read_text()).encode())

    assert effective(lockstep) == clean


def test_config_shows_what_is_in_effect(lockstep):
    job = effective(lockstep)["job Pay"]

    assert (job["lock"], job["retries"], job["backoff"]) == ("45s", "5", "10s")


def test_config_hides_secrets(lockstep):
    (lockstep.home / "secret").write_text("hunter1\n")
    conninfo = f"{lockstep.sections['database']['conninfo']} password=hunter2"
    lockstep.configure(
        {
            "database": {"conninfo": conninfo, "password_file": "secret"},
            "engine": {"auth": "basic", "user": "worker", "password": "hunter3"},
        }
    )

    for shown in (lockstep.ctl("config").stdout, lockstep.ctl("--json", "config").stdout):
        assert "worker" in shown
        assert "hunter" not in shown


def test_a_semicolon_in_a_url_and_long_names_are_kept(lockstep):
    url = f"{lockstep.sections['engine']['url']};version=7"
    long_job = f"job {'x' * 250}"
    lockstep.configure({"engine": {"url": url}, long_job: {"sql": "shop.ship"}})

    assert effective(lockstep)["engine"]["url"] == url
    assert long_job in effective(lockstep)


def test_drop_ins_override_the_file_in_order_of_their_names(lockstep):
    drop_in(lockstep, "20-late.conf", "[database]\npool = 20\n")
    drop_in(lockstep, "10-early.conf", "[database]\npool = 10\n[job Ship]\nsql = shop.ship\n")
    drop_in(lockstep, "30-old.conf.dpkg-old", "not even a setting\n")

    settings = effective(lockstep)

    assert settings["database"]["pool"] == "20"
    assert settings["job Ship"]["retries"] == "5"


def test_a_mistake_in_a_drop_in_names_the_drop_in(lockstep):
    path = drop_in(lockstep, "pool.conf", "[database]\npool = 0\n")

    assert lockstep.ctl("config", expect=78).stderr.startswith(f"{path}:2: ")


def test_the_offline_check_needs_no_server(lockstep):
    assert lockstep.ctl("check", "--offline").stdout.startswith("ok")


@pytest.mark.parametrize("program", ["lockstepd", "lockstepctl"])
def test_help_version_and_an_unknown_option(lockstep, program):
    command = (getattr(lockstep, program), "-c", lockstep.config)

    assert "-c" in lockstep.run(*command, "--help").stdout
    assert re.search(r"\d+\.\d+", lockstep.run(*command, "--version").stdout)
    assert lockstep.run(*command, "--nonsense").returncode == 64


@pytest.mark.parametrize(
    "arguments",
    [[], ["nonsense"], ["deploy"], ["try"], ["status", "extra"], ["jobs", "--limit", "many"]],
    ids=str,
)
def test_wrong_usage_exits_64(lockstep, arguments):
    assert lockstep.ctl(*arguments, expect=64).stderr


@pytest.mark.parametrize("command", ["status", "reload", "pause", "resume"])
def test_a_command_for_the_daemon_says_so_when_there_is_none(lockstep, command):
    assert str(lockstep.home / "control") in lockstep.ctl(command, expect=1).stderr
