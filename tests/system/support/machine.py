"""A minimal copy of this host's distribution, booted with systemd in a container.

It shares the host's network, so it reaches the tests' servers on loopback and apt's mirror.
"""

import os
import platform
import shlex
import subprocess
from pathlib import Path

from harness import BUILD
from harness.lockstep import AS_ROOT
from harness.processes import children_of
from harness.waiting import PATIENCE, wait_until
from system.support.builds import run

RELEASE = platform.freedesktop_os_release()["VERSION_CODENAME"]
IMAGE = BUILD / f"cache/{RELEASE}.tar"
PATH = "PATH=/usr/sbin:/usr/bin:/sbin:/bin"


def _mirror():
    """Where this host's apt gets the distribution itself."""
    fields = ("--format", "$(REPO_URI)", "Created-By: Packages", "Component: main")
    origin = platform.freedesktop_os_release()["ID"].capitalize()
    found = run("apt-get", "indextargets", *fields, f"Release: {RELEASE}", f"Origin: {origin}")
    assert found, f"apt has no lists for {RELEASE}; run apt-get update"
    mirror = found.split()[0]
    if mirror.startswith("mirror+file:"):  # As in Debian's cloud images: a file of mirrors.
        listed = Path(mirror.removeprefix("mirror+file:")).read_text().splitlines()
        return next(line.split()[0] for line in listed if line.startswith("http"))
    return mirror


def _proxies():
    configured = shlex.split(run("apt-config", "shell", "http_proxy", "Acquire::http::Proxy"))
    inherited = (f"{name}={value}" for name, value in os.environ.items() if name.endswith("_proxy"))
    return [*inherited, *configured]


def unpack(root):
    """The first call bootstraps the system, and keeps it for later runs."""
    root.mkdir()
    if IMAGE.exists():
        run(*AS_ROOT, "tar", "-C", root, "-xf", IMAGE)
        return
    options = ["--variant=minbase", "--include=systemd,systemd-sysv,dbus"]
    if platform.freedesktop_os_release()["ID"] == "ubuntu":
        options.append("--components=main,universe")
    run(*AS_ROOT, "env", *_proxies(), "debootstrap", *options, RELEASE, root, _mirror())
    IMAGE.parent.mkdir(parents=True, exist_ok=True)
    run(*AS_ROOT, "tar", "-C", root, "--exclude=*.deb", "-cf", f"{IMAGE}.new", ".")
    Path(f"{IMAGE}.new").rename(IMAGE)


def _find_init(pid):
    for child in children_of(pid):
        if Path(f"/proc/{child}/cmdline").read_text().split("\0")[0].endswith("/systemd"):
            return child
        if found := _find_init(child):
            return found
    return None


class Machine:
    """`with` boots it, and removes it afterwards. `mounts` maps its folders to the host's."""

    def __init__(self, root, mounts):
        self._root = root
        self._mounts = mounts

    def __enter__(self):
        binds = [f"--bind-ro={outside}:{inside}" for inside, outside in self._mounts.items()]
        options = ["--quiet", "--register=no", "--keep-unit", "--console=pipe", "--boot"]
        quiet_apt = [f"systemd.mask=apt-daily{part}.timer" for part in ("", "-upgrade")]
        self._process = subprocess.Popen(
            [*AS_ROOT, "systemd-nspawn", "-D", self._root, *options, *binds, *quiet_apt],
            stdin=subprocess.DEVNULL,
        )
        try:
            self._init = wait_until(self._started, "the container's systemd")
            wait_until(lambda: self.succeeds("systemctl is-active multi-user.target"), "the boot")
            self.write("/etc/apt/apt.conf.d/host", run("apt-config", "dump", "Acquire"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(2 * PATIENCE)
        run(*AS_ROOT, "rm", "-rf", "--one-file-system", self._root)

    def _started(self):
        assert self._process.poll() is None, "systemd-nspawn has ended"
        try:
            return _find_init(self._process.pid)
        except FileNotFoundError, ProcessLookupError:
            return None

    def _shell(self, script):
        enter = ("nsenter", "--all", f"--target={self._init}", "env", "-i", PATH, *_proxies())
        return (*AS_ROOT, *enter, "DEBIAN_FRONTEND=noninteractive", "bash", "-ec", script)

    def run(self, script, stdin=""):
        """Run a script as root, and return what it printed."""
        return run(*self._shell(script), input=stdin).strip()

    def succeeds(self, script):
        return self.run(f"({script}) >/dev/null 2>&1 && echo yes || echo no") == "yes"

    def write(self, path, text):
        self.run(f"mkdir -p $(dirname {path}); cat >{path}", text)

    def install(self, package):
        return self.run(f"apt-get -y --no-install-recommends install {package}")

    def sockets_of(self, pid):
        """Those beyond standard input, output and error."""
        links = self.run(
            f"find /proc/{pid}/fd -ignore_readdir_race ! -name '[012]' -printf '%l\\n'"
        )
        return {link for link in links.split() if link.startswith("socket:")}
