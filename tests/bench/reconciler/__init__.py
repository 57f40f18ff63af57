"""The reconciler: how a pass grows, and what it costs the jobs beside it."""
