"""Builds a small Java program whose libraries are listed in a pom.xml."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD

COPY_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


def build(source: Path, name: str | None = None) -> str:
    """Build the folder `source` into build/java/NAME, if it changed, and return its classpath.

    Maven only fetches the libraries; javac compiles src/main/java, which spares the download of
    a dozen plugins. NAME defaults to the folder's own.
    """
    target = BUILD / "java" / (name or source.name)
    target.parent.mkdir(parents=True, exist_ok=True)
    stamp = target / "stamp"
    with (target.parent / f"{target.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        fingerprint = _fingerprint(source)
        if not stamp.exists() or stamp.read_text() != fingerprint:
            print(f"Fetching Maven artifacts and building {target}", file=sys.stderr)
            _rebuild(source, target)
            stamp.write_text(fingerprint)
    return f"{target}/classes:{target}/lib/*"


def _fingerprint(source: Path) -> str:
    digest = hashlib.sha256()
    for path in [source / "pom.xml", *sorted(source.glob("src/**/*"))]:
        if path.is_file():
            digest.update(bytes(path.relative_to(source)) + path.read_bytes())
    return digest.hexdigest()


def _rebuild(source: Path, target: Path) -> None:
    classes, libraries = target / "classes", target / "lib"
    shutil.rmtree(target, ignore_errors=True)
    classes.mkdir(parents=True)
    options = [
        "-DincludeScope=runtime",
        f"-DoutputDirectory={libraries}",
        f"-DmarkersDirectory={target}",
    ]
    _run("mvn", "--batch-mode", "--quiet", "-f", source / "pom.xml", COPY_LIBRARIES, *options)
    if (resources := source / "src/main/resources").is_dir():
        shutil.copytree(resources, classes, dirs_exist_ok=True)
    if files := sorted(source.glob("src/main/java/**/*.java")):
        _run("javac", "-parameters", "-proc:none", "-cp", f"{libraries}/*", "-d", classes, *files)


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
