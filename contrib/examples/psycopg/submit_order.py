"""Submits a draft order: its command, its new status and its process commit together."""

import argparse
import json
import sys
from typing import Any

import psycopg
from psycopg.rows import scalar_row
from psycopg.types.json import Jsonb

COMMAND = "submit-order"


def submit(connection: psycopg.Connection, order: str, version: int, key: str) -> Any:
    with connection.transaction(), connection.cursor(row_factory=scalar_row) as cursor:
        request = Jsonb({"orderId": order, "version": version})
        earlier_response = cursor.execute(
            "select lockstep.begin_command(%s, %s, %s, %s)", (COMMAND, key, order, request)
        ).fetchone()
        if earlier_response is not None:
            return earlier_response

        result = cursor.execute(
            "select lockstep.transition('shop.orders', %s::text, 'SUBMITTED', %s)", (order, version)
        ).fetchone()

        # Otherwise it is already_applied: another command submitted the order and started it.
        event = None
        if result == "applied":
            event = cursor.execute(
                "select lockstep.start_process('order-fulfillment', %s, %s)",
                (order, Jsonb({"orderId": order})),
            ).fetchone()

        response = {"result": result, "eventId": event}
        cursor.execute(
            "select lockstep.finish_command(%s, %s, %s)", (COMMAND, key, Jsonb(response))
        )
        return response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conninfo")
    parser.add_argument("order")
    parser.add_argument("version", type=int, help="of the order, as the caller last saw it")
    parser.add_argument("key", help="the same for every attempt at one request")
    options = parser.parse_args()
    with psycopg.connect(options.conninfo, autocommit=True) as connection:
        try:
            print(json.dumps(submit(connection, options.order, options.version, options.key)))
        except psycopg.Error as error:
            sys.exit(f"{error.sqlstate}: {error}")


if __name__ == "__main__":
    main()
