"""What is measured, and what it is held against."""

from bench.ratios import Row, Trial

SQL = Trial("sql handler", "jobs/s")
HTTP = Trial("http handler with apply", "jobs/s")
EXEC = Trial("exec handler with apply", "jobs/s")

ROWS = [Row("http", HTTP, SQL, None), Row("exec", EXEC, SQL, None)]
