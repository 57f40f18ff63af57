"""Physical copies of a cluster: a backup, and a standby that can take over."""

import signal

from harness.postgres import SUPERUSER, Postgres, program
from harness.processes import LOOPBACK, signal_all
from harness.waiting import wait_until

_OWN_SETTINGS = ("port", "unix_socket_directories")


class Backup(Postgres):
    """`with` copies `original` as it is then, and `start` restores that on a port of its own."""

    def __init__(self, original: Postgres) -> None:
        settings = original.settings.items()
        super().__init__(settings={key: each for key, each in settings if key not in _OWN_SETTINGS})
        self._original = original

    def _set_up(self) -> None:
        self._initialise()

    def _copy(self, *options: str) -> None:
        options += ("-h", LOOPBACK, "-p", str(self._original.port), "-U", SUPERUSER)
        options += ("--checkpoint=fast", "--no-sync", "--no-manifest")
        if self.home.spawn([program("pg_basebackup"), "-D", self.data, *options]).wait() != 0:
            raise RuntimeError(f"pg_basebackup failed:\n{self.home.log.read_text()}")

    def _initialise(self) -> None:
        self._copy()


class Standby(Backup):
    """Follows `original`; synchronously if that has `synchronous_standby_names = *`."""

    def _initialise(self) -> None:
        self._copy("--write-recovery-conf")
        self.start()
        self._sender()

    def _sender(self) -> int:
        query = (
            "select pid from pg_stat_replication where state = 'streaming' and flush_lsn > '0/0'"
        )
        (pid,) = wait_until(lambda: self._original.admin.column(query), "the standby to stream")
        return int(pid)

    def catch_up(self) -> None:
        written = self._original.admin.value("select pg_current_wal_flush_lsn()::text")
        query = "select pg_last_wal_replay_lsn() >= %s::pg_lsn"
        wait_until(lambda: self.admin.value(query, written), "the standby to catch up")

    def fall_behind(self) -> None:
        """Nothing more reaches the standby, and the primary does not notice."""
        signal_all([self._sender()], signal.SIGSTOP)

    def take_over(self) -> None:
        self._original.kill()
        if not self.admin.value("select pg_promote()"):
            raise RuntimeError(f"the standby was not promoted:\n{self.home.log.read_text()}")
