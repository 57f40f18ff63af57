"""A program for `exec` that posts each job to a loopback port, and prints the answer.

It crashes if the service hangs up. It imports little, so that it starts quickly.
"""

import os
import socket
import sys

for job in sys.stdin.buffer:
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as service:
        head = f"POST /jobs HTTP/1.0\r\nProgram: {os.getpid()}\r\nContent-Length: {len(job)}"
        service.sendall(f"{head}\r\n\r\n".encode() + job)
        with service.makefile("rb") as reply:
            _, result = reply.read().split(b"\r\n\r\n", 1)
    sys.stdout.buffer.write(result + b"\n")
    sys.stdout.buffer.flush()
