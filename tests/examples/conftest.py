"""Lets the tests import the demo, as contrib/demo/run does."""

import sys

from harness import CHECKOUT

sys.path.append(str(CHECKOUT / "contrib"))
