"""A clone and the tarball each give a working Lockstep, and the tarball gives a clean rpm."""

import shutil
import tarfile

import pytest

from e2e.support.application import Application
from e2e.support.databases import copy_template, prepare
from e2e.support.traffic import EngineProxy
from harness import CHECKOUT
from harness.postgres import Postgres
from system.support.builds import JOBS, QUICKLY, clone, configure, make, only, run, source_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="module")
def build(folder):
    return configure(clone(folder / "clone"), f"--prefix={folder}/from-clone", QUICKLY)


@pytest.fixture(scope="module")
def tarball(build, folder):
    make(build, "dist")
    return shutil.copy(only(build, "lockstep-*.tar.gz"), folder)


@pytest.fixture(scope="module")
def rpm(build):
    make(build, "rpm", "RPMBUILD_FLAGS=--nocheck --define 'optflags -O0 -fstack-protector-strong'")
    return only(build, "lockstep-*.rpm")


def assert_runs_a_job(prefix, engine):
    with Postgres() as cluster, EngineProxy(engine) as proxy:
        prepare(cluster.admin, prefix)
        db = copy_template(cluster.admin, "shop")
        with Application(prefix, db, engine, proxy, prefix.name) as app:
            work = app.serve()
            work.start()
            work.assert_done_once(1)


def test_the_tarball_has_every_source_file_and_passes_distcheck(build, tarball):
    with tarfile.open(tarball) as archive:
        shipped = {name.partition("/")[2] for name in archive.getnames()}
    assert set(source_files()) - shipped <= {".ci/run", ".gitignore"}

    make(build, JOBS, "distcheck", f"DISTCHECK_CONFIGURE_FLAGS={QUICKLY}")


def test_rpmlint_finds_no_error(rpm):
    report = run("rpmlint", "--config", CHECKOUT / "contrib/rpm/rpmlint.toml", rpm)

    assert " 0 errors" in report


def test_the_rpm_keeps_the_config_and_looks_after_user_and_units(rpm):
    def query(*options):
        return run("rpm", "--query", "--package", *options, rpm)

    files = query("--queryformat", "[%{FILENAMES} %{FILEFLAGS:fflags} %{FILEGROUPNAME}\n]")
    assert query("--queryformat", "%{NAME}") == "lockstep"
    assert "/etc/lockstep/lockstep.conf cn lockstep\n" in files
    assert "/usr/lib/systemd/system/lockstep@.service " in files
    assert "libpq.so.5" in query("--requires")
    scripts = query("--scripts")
    assert "u lockstep - " in scripts
    assert "try-restart lockstep.service" in scripts
    assert "%" not in scripts


def test_a_copy_from_a_clone_runs_with_the_clone_gone(build, engine, folder, tarball):
    config = folder / "from-clone/etc/lockstep/lockstep.conf"
    config.parent.mkdir(parents=True)
    config.write_text("# Edited.\n")

    make(build, JOBS, "install")
    shutil.rmtree(build.parent)

    assert config.read_text() == "# Edited.\n"
    assert_runs_a_job(folder / "from-clone", engine)


def test_a_copy_from_the_tarball_runs_with_the_sources_gone(engine, folder, tarball):
    unpacked, prefix = folder / "unpacked", folder / "from-tarball"
    unpacked.mkdir()
    run("tar", "-C", unpacked, "--strip-components=1", "-xf", tarball)

    make(configure(unpacked, f"--prefix={prefix}", QUICKLY), JOBS, "install")
    shutil.rmtree(unpacked)

    assert_runs_a_job(prefix, engine)
