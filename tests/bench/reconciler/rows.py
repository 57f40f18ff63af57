"""What is measured, what it is held against, and the ratio that Lockstep aims for."""

from bench.ratios import Row, Trial

SMALL_PASS = Trial("a pass over few instances", "instances/s")
LARGE_PASS = Trial("a pass over ten times as many", "instances/s")
SMALL_MEMORY = Trial("PSS after a pass over few instances", "MB")
LARGE_MEMORY = Trial("PSS after one over ten times as many", "MB")
REQUESTS = Trial("requests of a pass", "per 1,000 instances")
JOBS_ALONE = Trial("jobs without passes", "jobs/s")
JOBS_BESIDE = Trial("jobs during a pass", "jobs/s")

REQUEST_LIMIT = 20

ROWS = [
    Row("pass-growth", LARGE_PASS, SMALL_PASS, 0.8),
    Row("pass-memory", LARGE_MEMORY, SMALL_MEMORY, 0.1, less_is_better=True),
    Row("pass-requests", REQUESTS, REQUEST_LIMIT, 1),
    Row("pass-beside", JOBS_BESIDE, JOBS_ALONE, 0.95),
]
