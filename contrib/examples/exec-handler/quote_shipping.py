#!/usr/bin/env python3
"""Quotes an order's shipping: a job on each line of stdin, its result on a line of stdout."""

import json
import math
import sys
from typing import Any

CENTS_A_KILO = {"DE": 240, "FR": 310, "GB": 420}


def quote(variables: dict[str, Any]) -> dict[str, Any]:
    rate = CENTS_A_KILO.get(variables["country"])
    if rate is None:
        return {"status": "BPMN_ERROR", "errorCode": "NOT_DELIVERABLE"}
    cents = rate * math.ceil(variables["grams"] / 1000)
    return {"status": "COMPLETED", "variables": {"shippingCents": cents}}


def main() -> None:
    for line in sys.stdin.buffer:
        job = json.loads(line)
        try:
            result = quote(job["variables"])
        except (KeyError, TypeError) as error:
            # The message stays in the database. Another attempt would fail alike, so ask for none.
            result = {"status": "FAILED", "failureMessage": repr(error), "retries": 0}
        # Without the flush, the result would sit in Python's buffer until the job's timeout.
        print(json.dumps({"taskId": job["taskId"], **result}), flush=True)


if __name__ == "__main__":
    main()
