"""Answers each job with the folders in which it could make a file. python3-minimal has no json."""

import os
import re
import sys

FOLDERS = ("/srv/own", "/tmp", "/var/lib/lockstep")

for job in sys.stdin:
    task = re.search(r'"taskId": *("[^"]*")', job)[1]
    writable = " ".join(folder for folder in FOLDERS if os.access(folder, os.W_OK))
    variables = f'{{"writable": "{writable}"}}'
    print(f'{{"taskId": {task}, "status": "COMPLETED", "variables": {variables}}}', flush=True)
