"""Everything that an operator or a log collector gets to see."""

from urllib.parse import quote


def assert_never_shown(lockstep, *secrets):
    """The daemon must be running. A secret may not show in its form-encoded spelling either."""
    results = [
        lockstep.run(lockstep.lockstepctl, "-c", lockstep.config, *options, command)
        for command in ("config", "status", "check")
        for options in ([], ["--json"])
    ]
    assert all(result.stdout for result in results)
    shown = "".join(result.stdout + result.stderr for result in results)
    shown += lockstep.get("/metrics").body.decode() + lockstep.log()
    for secret in secrets:
        assert secret not in shown
        assert quote(secret, safe="") not in shown
