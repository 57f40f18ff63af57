"""What is measured, and the limit that it is held against."""

from bench.ratios import Row, Trial, p95

TRACE = Trial("trace among a million orders", "ms")
LIMIT_MS = 100

ROWS = [Row("trace", TRACE, LIMIT_MS, 1), Row("trace-p95", TRACE, LIMIT_MS, 1, p95)]
