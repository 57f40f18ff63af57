"""Lockstep built as its users build it, away from the checkout."""

import os
import shutil
import subprocess

from harness import CHECKOUT

JOBS = f"-j{os.cpu_count()}"
# For copies whose speed is not under test.
QUICKLY = "CFLAGS=-O0"


def run(*command, **options):
    """Return what a command printed; if it fails, fail with that."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout[-8000:]}"
    return done.stdout


def source_files():
    """What a clone would hold if everything were committed now."""
    git = ("git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT)
    names = run(*git, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    return [name for name in names if (CHECKOUT / name).is_file()]


def clone(folder):
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    run("autoreconf", "--install", cwd=folder)
    return folder


def configure(source, *options):
    """Return the build folder."""
    build = source / "build"
    build.mkdir()
    run("../configure", *options, cwd=build)
    return build


def make(build, *arguments):
    return run("make", *arguments, cwd=build)


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found
