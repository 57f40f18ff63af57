"""The deb's life under a real systemd, from its installation to its purge."""

import itertools
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import web
from harness.lockstep import ROLES
from harness.models import Process, Task
from harness.postgres import Postgres
from harness.processes import LOOPBACK, free_port
from harness.waiting import holds_for, wait_until
from system.support.builds import clone, configure, only, run
from system.support.machine import Machine, unpack
from system.support.service import Shop, Unit, all_the_while, readme_block

JAVA_HOME = Path(shutil.which("java")).resolve().parents[1]
HANDLERS = Path(__file__).with_name("handlers")
# The system has only what the package depends on, and that is not sudo.
SUDO = 'sudo() { if [ "$1" = -u ]; then runuser -u "$2" -- "${@:3}"; else "$@"; fi; }\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service")


@pytest.fixture(scope="module")
def unpacking(folder):
    with ThreadPoolExecutor() as pool:
        yield pool.submit(unpack, folder / "root")


@pytest.fixture(scope="module")
def deb(folder, unpacking):
    build = configure(clone(folder / "clone"))
    run("make", "deb", cwd=build, env=os.environ | {"DEB_BUILD_OPTIONS": "nocheck"})
    (folder / "packages").mkdir()
    package = shutil.copy(only(build, "lockstep_*.deb"), folder / "packages/first.deb")
    shutil.rmtree(build.parent)
    return package


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as sockets:
        os.chmod(sockets, 0o777)
        with Postgres(settings={"unix_socket_directories": sockets}) as cluster:
            yield cluster


@pytest.fixture(scope="module")
def machine(cluster, deb, folder, unpacking):
    unpacking.result()
    mounts = {
        "/packages": deb.parent,
        "/run/postgresql": cluster.settings["unix_socket_directories"],
        "/opt/handlers": HANDLERS,
        **{path: path for path in (JAVA_HOME, *Path("/etc").glob("java-*"))},
    }
    with Machine(folder / "root", mounts) as machine:
        machine.run("apt-get update")
        machine.install("/packages/first.deb")
        yield machine


@pytest.fixture(scope="module")
def shop(cluster, engine, machine):
    """What the README leads to, with only the servers' addresses changed."""
    shop = Shop(cluster.create_database("shop"), engine)
    shop.db.execute(readme_block("sql", "create function"))
    settings = readme_block("ini", "[database]")
    settings = settings.replace("dbname=shop", f"dbname=shop port={cluster.port}")
    settings = settings.replace("http://127.0.0.1:8080/engine-rest", f"{engine.url}\npoll = 500ms")
    machine.run("cat >>/etc/lockstep/lockstep.conf", settings)
    machine.run(SUDO + readme_block("sh", "lockstepctl migrate"))
    return shop


@pytest.fixture
def unit(machine, shop):
    """The running service, which is as the README left it again after the test."""
    unit = Unit(machine)
    yield unit
    print(machine.run("journalctl -n 80 -u 'lockstep*'"))
    machine.run("""
        if compgen -G '/etc/lockstep/conf.d/*' || compgen -G '/etc/systemd/system/lockstep*.d'; then
            systemctl stop lockstep.socket lockstep
            rm -rf /etc/lockstep/conf.d/* /etc/systemd/system/lockstep*.d
            systemctl daemon-reload
            systemctl reset-failed
            systemctl start lockstep
        fi
    """)


def test_the_deb_is_hardened_and_lintian_finds_no_error(deb):
    report = run("lintian", "--allow-root", "--display-info", "--fail-on=error", deb)

    assert run("dpkg-deb", "--field", deb, "Package") == "lockstep\n"
    assert not re.findall(r"hardening-no-(?:pie|relro|bindnow)|fortify.*lockstepd\b", report)


def test_an_unconfigured_install_neither_fails_nor_loops_and_says_what_to_do(machine):
    unit = Unit(machine)

    assert holds_for(1, lambda: unit["ActiveState"] == "inactive")

    assert (unit["Result"], unit["NRestarts"], unit["UnitFileState"]) == ("success", "0", "enabled")
    assert machine.run("systemctl is-system-running") == "running"
    assert re.search("not configured.*lockstepctl migrate", unit["StatusText"])
    assert machine.run(f"stat -c '%a %U:%G' {unit.config}") == "640 root:lockstep"
    assert "sudo -u lockstep" in machine.run("! runuser -u nobody lockstepctl status")
    assert Unit(machine, "lockstep.socket")["UnitFileState"] == "disabled"


@pytest.mark.parametrize("name", ["lockstep.service", "lockstep@other.service"])
def test_the_units_are_sound_and_their_exposure_is_at_most_two(machine, name):
    assert machine.run(f"systemd-analyze verify --man=no {name} lockstep.socket") == ""

    report = machine.run(f"systemd-analyze security {name}")

    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.0


def test_the_readme_leads_to_jobs_done_inside_the_sandbox(machine, shop, unit):
    shop.assert_works()

    wait_until(lambda: "engine default up; 1 job" in unit["StatusText"], "the status line")
    children = unit.children()
    assert set(children) == set(ROLES)
    for pid in (unit["MainPID"], *children.values()):
        status = machine.run(f"cat /proc/{pid}/status")
        assert re.search(r"CapBnd:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2", status, re.DOTALL)
        # The files of a process that is not dumpable belong to root.
        assert machine.run(f"stat -c %U /proc/{pid} /proc/{pid}/mem").split()[1] == "root"


def test_fields_reach_the_journal(shop, unit):
    order = shop.order()

    entry = unit.wait_for_journal(f"BUSINESS_ID={order}", "EVENT=job_committed")

    assert (entry["DAEMON"], entry["TYPE"]) == ("executor", "validate-order")
    assert entry["PRIORITY"] == "6"
    assert entry["MESSAGE"].startswith("event=job_committed ")


def test_a_frozen_child_is_replaced(machine, shop, unit):
    unit.add_settings("[lockstep]\nheartbeat_timeout = 3s\n")
    unit.systemctl("reload")
    supervisor, frozen = unit["MainPID"], unit.children()["executor"]

    machine.run(f"kill -STOP {frozen}")

    unit.wait_for_journal("EVENT=child_hung", f"PID={frozen}")
    shop.assert_works()
    assert unit["MainPID"] == supervisor


def test_a_frozen_supervisor_is_restarted_by_the_watchdog(machine, shop, unit):
    assert unit["WatchdogUSec"] == "30s"
    unit.add_settings("[jobs]\nlock = 3s\n")
    unit.override("[Service]\nWatchdogSec=3s\nRestartSec=0\n")
    unit.systemctl("restart")
    frozen = unit["MainPID"]
    assert holds_for(4, lambda: unit["MainPID"] == frozen)

    machine.run(f"kill -STOP {frozen}")

    unit.wait_for_journal("UNIT_RESULT=watchdog")
    shop.assert_works()
    assert unit["NRestarts"] == "1"


def test_a_bad_reload_fails_and_changes_nothing(machine, shop, unit):
    children = unit.children()
    unit.add_settings("[jobs]\nretrys = 1\n")

    assert not machine.succeeds("systemctl reload lockstep")

    assert "test.conf:2" in unit.wait_for_journal("EVENT=reload_failed")["REASON"]
    assert (unit["ActiveState"], unit.children()) == ("active", children)
    shop.assert_works()


def test_a_start_with_a_bad_config_fails_once_and_names_the_line(machine, unit):
    unit.override("[Service]\nRestartSec=0\n")
    unit.add_settings("[jobs]\nretrys = 1\n")

    assert not machine.succeeds("systemctl restart lockstep")

    assert holds_for(1, lambda: unit["ActiveState"] == "failed")
    assert (unit["ExecMainStatus"], unit["NRestarts"]) == ("78", "0")
    assert "test.conf:2" in unit["StatusText"]


def test_a_secret_that_only_root_may_read_comes_as_a_credential(machine, shop, unit):
    shop.db.execute("create role guarded login password 'hunter2' in role lockstep, needs_password")
    machine.run("umask 077; echo hunter2 >/etc/lockstep/conf.d/database.password")
    unit.add_settings(
        f"[database]\nconninfo = host={LOOPBACK} port={shop.db.port} dbname=shop user=guarded\n"
        "password_file = database.password\n"
    )
    credential = "LoadCredential=database.password:/etc/lockstep/conf.d/database.password"
    unit.override(f"[Service]\n{credential}\n")

    unit.systemctl("restart")
    unit.systemctl("reload")

    shop.assert_works()
    assert shop.db.value("select count(*) from pg_stat_activity where usename = 'guarded'") > 0
    for pid in unit.children().values():
        assert "CREDENTIALS" not in machine.run(f"cat /proc/{pid}/environ")
    machine.run(f"systemd-run -q --pipe --collect --uid=lockstep -p {credential} lockstepctl jobs")


def test_the_socket_unit_starts_the_service_and_bridges_a_restart(machine, shop, unit):
    address, numbers = f"{LOOPBACK}:{free_port()}", itertools.count()
    shop.db.execute("create function on_event() returns void language sql as ''")
    unit.add_settings(
        f"[inbox]\nlisten = {address}\n[source ticks]\ntype = http\nauth = none\nsql = on_event\n"
    )
    unit.override(f"[Socket]\nListenStream=\nListenStream={address}\n", "socket")
    machine.run("systemctl stop lockstep; systemctl start lockstep.socket")

    def post():
        event = b'{"id": "e%d"}' % next(numbers)
        assert web.request("POST", f"http://{address}/events/ticks", event).status == 202

    post()
    with all_the_while(post):
        unit.systemctl("restart")
        unit.systemctl("reload")

    assert shop.db.value("select count(*) from lockstep.inbox_events") == next(numbers)
    supervisor = machine.sockets_of(unit["MainPID"])
    shared = {role: supervisor & machine.sockets_of(pid) for role, pid in unit.children().items()}
    assert {role: len(each) for role, each in shared.items() if each} == {"inbox": 1}
    unit.add_settings(f"[inbox]\nlisten = {LOOPBACK}:{free_port()}\n")
    assert not machine.succeeds("systemctl reload lockstep")
    unit.wait_for_journal("EVENT=reload_failed", "--grep=ListenStream")


@pytest.fixture
def instance(machine, unit):
    """A second service with a copy of the config."""
    instance = Unit(machine, "lockstep@second", "/etc/lockstep/second")
    machine.run(f"mkdir {instance.folder}; cp -p {unit.config} {instance.folder}")
    instance.systemctl("start")
    yield instance
    machine.run(f"systemctl stop 'lockstep@*'; rm -r {instance.folder}")


def test_an_instance_of_the_template_runs_beside_the_service(instance, shop, unit):
    assert instance.status()["pid"] == int(instance["MainPID"]) != unit.status()["pid"]

    unit.systemctl("stop")
    instance.systemctl("reload")

    shop.assert_works()
    unit.systemctl("start")


@pytest.mark.parametrize("language", ["java", "python"])
def test_a_program_of_an_exec_handler_runs_in_the_sandbox(engine, language, machine, unit):
    if language == "python":
        machine.install("python3-minimal")
    programs = {
        "java": f"{JAVA_HOME}/bin/java /opt/handlers/Writer.java",
        "python": "python3 /opt/handlers/writer.py",
    }
    machine.run("install -d -o lockstep /srv/own")
    unit.add_settings(f"[job {language}]\nexec = {programs[language]}\n")
    unit.systemctl("reload")
    engine.deploy(Process(language, [Task(language)]))

    started = engine.start(language)

    wait_until(lambda: engine.finished(started), "the program's job")
    assert engine.variables(started) == {"writable": "/tmp /var/lib/lockstep"}


def test_an_upgrade_under_load_loses_nothing_and_keeps_the_config(
    deb, folder, instance, machine, shop, unit
):
    tree = folder / "next"
    run("dpkg-deb", "--raw-extract", deb, tree)
    run("sed", "-i", "s/^Version: .*/&+next/", tree / "DEBIAN/control")
    run("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, deb.with_name("next.deb"))
    show_config = f"cat {unit.config}; stat -c '%a %U:%G' {unit.config}"
    config, before = machine.run(show_config), {unit["MainPID"], instance["MainPID"]}
    orders = shop.orders

    with all_the_while(shop.keep_busy):
        wait_until(lambda: shop.orders > orders + 20, "the load")
        machine.install("/packages/next.deb")
        machine.run("runuser -u lockstep -- lockstepctl migrate")

    shop.assert_all_done_once()
    assert machine.run("dpkg-query -W lockstep").endswith("+next")
    assert not {unit["MainPID"], instance["MainPID"]} & {"0", *before}
    assert machine.run(show_config) == config


def test_a_purge_stops_everything_and_leaves_the_database_alone(instance, machine, shop):
    def records():
        return shop.db.rows("select job_id, outcome from lockstep.processed_jobs order by 1")

    shop.assert_works()
    before = records()

    machine.run("apt-get -y purge lockstep")

    assert records() == before
    assert not machine.succeeds("grep -q ^lockstep /proc/[0-9]*/comm")
    left = machine.run("find /etc /usr /run /var/lib -xdev -path '*lockstep*' ! -type d")
    assert left.split() == [instance.config]
