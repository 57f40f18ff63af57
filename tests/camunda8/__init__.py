"""A stand-in for Camunda 8 (REST v2), and a client that works with the real one too.

The server is under its vendor's licence, so the tests do not run it. The stand-in follows the
documentation, and is held to the vendor's schemas and Java client. Some statuses are not
documented, and so are guesses: those for an unknown field, process or tenant, for an oversized
request, and for the answers that a listener may not give.
"""

from camunda8.client import Client, Problem
from camunda8.server import StandIn

__all__ = ["Client", "Problem", "StandIn"]
