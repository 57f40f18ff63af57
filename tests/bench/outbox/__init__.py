"""The outbox's rows. It has no peer, so it is held against plain SQL and against itself."""
