"""The listener for metrics and probes takes little."""

from harness import web


def test_the_size_of_a_request(lockstep):
    lockstep.start()
    url = f"http://{lockstep.admin_address}/healthz"

    def status(size):
        return web.request("GET", url, headers={"Cookie": "x" * size}).status

    assert [status(size) for size in (16_000, 17_000, 16_000)] == [200, 400, 200]
    assert web.request("GET", url, headers={"Content-Length": str(2**40)}).status == 413
