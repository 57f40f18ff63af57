"""The installed manual pages and completion, held against what the programs say of themselves."""

import re
import subprocess

import pytest

from harness import CHECKOUT
from harness.lockstep import Lockstep

PAGES = ("lockstepd.8", "lockstepctl.8", "lockstep.conf.5", "lockstep-sql.7")


def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def manual(prefix):
    """Gives a page as a terminal shows it, with each paragraph on one line."""

    def read(page):
        path = prefix / f"share/man/man{page[-1]}/{page}"
        assert output("mandoc", "-T", "lint", "-W", "warning", path) == ""
        return re.sub(".\b", "", output("mandoc", "-T", "ascii", "-O", "width=1000", path))

    return read


@pytest.fixture
def bare(prefix):
    with Lockstep(prefix) as lockstep:
        yield lockstep


def missing(names, text):
    assert names
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


def offered(lockstep, text):
    """The hint with which lockstepctl refuses a config."""
    lockstep.config.write_text(text)
    return lockstep.ctl("config", expect=78).stderr.partition("\nhint: ")[2].strip()


def usages(lockstep):
    """Each command, and what may follow it."""
    listing = lockstep.ctl("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return dict(re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)(.*)$", listing))


@pytest.mark.parametrize("page", PAGES)
def test_no_markdown_is_left_in_a_page(manual, page):
    assert not re.findall(r"`|\]\(|\|---|<!--", manual(page))


def test_every_setting_is_documented_under_its_section(bare, manual):
    headings_and_texts = re.split(r"(?m)^(\[.*)$", manual("lockstep.conf.5"))[1:]
    parts = dict(zip(headings_and_texts[::2], headings_and_texts[1::2], strict=True))
    sections = re.findall(r"\[(\w+)( \w+)?\]", offered(bare, "[nonsense]"))
    assert len(sections) > 10

    for word, name in sections:
        hint = offered(bare, f"[{word}{name}]\nnothing_like_any_setting = 1")
        settings = hint.removeprefix("the settings here are ").split(", ")
        text = "".join(
            text for heading, text in parts.items() if re.search(rf"\[{word}\b", heading)
        )
        assert missing(settings, text) == [], word


def test_the_defaults_in_the_manual_are_those_in_force(bare):
    """With every comment sign taken from the packaged config, which so proves to be valid."""
    example = (CHECKOUT / "etc/lockstep.conf").read_text()
    bare.config.write_text(re.sub(r"(?m)^#(?=[\[a-z])", "", example))
    for name in re.findall(r"_file = (.*)", example):
        (bare.home / name).write_text("whsec_c2VjcmV0")
    page = (CHECKOUT / "docs/configuration.md").read_text()
    compared = 0

    for section, settings in bare.ctl_json("config").items():
        table = re.search(rf"(?ms)^## [^\n]*\[{section.split()[0]}\b.*?(?=^## |\Z)", page)[0]
        for keys, defaults in re.findall(r"(?m)^\| `([^|]*)` \| `([^|]*)` \|", table):
            for key, default in zip(keys.split("`, `"), defaults.split("`, `"), strict=False):
                if key in settings and re.fullmatch(r"\d+[a-z]*|yes|no", default):
                    assert settings[key] == default, (section, key)
                    compared += 1

    assert compared > 50


def test_every_command_and_option_is_documented(bare, manual):
    tags = re.findall(r"(?m)^ {5,7}([a-z].*)$", manual("lockstepctl.8"))

    for command, usage in usages(bare).items():
        own = [tag for tag in tags if re.match(rf"{command}( [^a-z]|$)", tag)]
        assert own, command
        assert set(re.findall(r"--[\w-]+", usage)) == set(re.findall(r"--[\w-]+", own[0])), command
    for program in (bare.lockstepd, bare.lockstepctl):
        options = re.findall(r"--[\w-]+", bare.run(program, "--help").stdout)
        assert missing(options, manual(f"{program.name}.8")) == []


def test_the_help_after_a_command_has_only_that_command(bare):
    text = bare.ctl("outbox", "skip", "--help").stdout

    assert text.isascii()
    assert re.findall(r"(?m)^  ([a-z]+ [a-z]*)", text) == ["outbox skip"]
    assert missing(["--config", "--key", "--dry-run", "--html"], text) == ["--html"]


def test_every_function_and_view_is_documented(db, manual):
    functions = db.rows(
        "select proname::text, coalesce(proargnames[:pronargs], '{}') from pg_proc"
        " where pronamespace = 'lockstep'::regnamespace"
        " and has_function_privilege('lockstep_app', oid, 'execute')"
    )
    views = db.column(
        "select relname::text from pg_class where relnamespace = 'lockstep'::regnamespace"
        " and has_table_privilege('lockstep_reader', oid, 'select')"
    )
    public, _, internal = manual("lockstep-sql.7").partition("\nINTERNAL\n")

    assert missing(views, public + internal) == []
    assert len(functions) > 20
    for name, arguments in functions:
        if missing([name], internal):
            signatures = " ".join(re.findall(rf"(?m)^ {{5,7}}{name}\(.*", public))
            assert missing([name, *arguments], signatures) == []


def test_every_metric_is_documented(app, lockstep, manual):
    app.serve()

    metrics = re.findall(r"# TYPE (\w+)", lockstep.get("/metrics").body.decode())

    assert missing(metrics, manual("lockstepd.8")) == []


def test_the_links_between_installed_pages_lead_somewhere(prefix):
    folder = prefix / "share/doc/lockstep"
    for page in (*folder.glob("*.md"), *folder.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page.name, path)


def test_bash_completes_commands_options_and_job_types(app, lockstep, prefix):
    work = app.add()
    script = """
        . /usr/share/bash-completion/bash_completion
        . "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
        COMP_POINT=${#COMP_LINE}
        _lockstepctl "$1"
        echo "${COMPREPLY[@]}"
    """

    def complete(line):
        completion = prefix / "share/bash-completion/completions/lockstepctl"
        words = (lockstep.lockstepctl, "-c", lockstep.config, *line.split(" "))
        return lockstep.run("bash", "-c", script, completion, *words).stdout.split()

    assert complete("") == sorted({command.split()[0] for command in usages(lockstep)})
    assert complete("outbox ") == ["retry", "skip"]
    assert complete("outbox retry --d") == ["--dry-run"]
    assert complete("status --d") == []
    assert complete("outbox retry --reason ") == []
    assert complete(f"deploy {lockstep.home}/lockstep.c") == [str(lockstep.config)]
    for line in ("try ", "pause ", "pause --drain ", "jobs --type "):
        assert complete(line) == [work.type], line
