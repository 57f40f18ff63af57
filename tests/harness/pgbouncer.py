"""PgBouncer in transaction mode, in front of one database."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import replace

from harness.postgres import Database, ServerHome
from harness.processes import LOOPBACK, free_port, kill_with_children, wait_until_serving


@contextlib.contextmanager
def pgbouncer(database: Database, server_connections: int) -> Iterator[Database]:
    """Yield the pooled address. Transactions take turns on the server connections."""
    pooled = replace(database, port=free_port())
    home = ServerHome("pgbouncer")
    config = home.path / "pgbouncer.ini"
    config.write_text(
        f"[databases]\n{database.name} = {database.conninfo}\n"
        f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {pooled.port}\n"
        "unix_socket_dir =\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        f"default_pool_size = {server_connections}\nserver_login_retry = 0.2\n"
    )
    config.chmod(0o644)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(home.remove)
        process = home.spawn([shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", config])
        cleanup.callback(kill_with_children, process)
        wait_until_serving(process, pooled.answers, home.log)
        yield pooled
