"""Runs a stand-in until it is interrupted: PYTHONPATH=tests python -m camunda8 [PORT]"""

import signal
import sys

from camunda8 import StandIn

ENDINGS = {signal.SIGINT, signal.SIGTERM}

signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
with StandIn(port=int(sys.argv[1]) if sys.argv[1:] else 0) as server:
    print(server.url, flush=True)
    signal.sigwait(ENDINGS)
