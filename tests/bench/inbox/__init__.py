"""The inbox's rows: events against plain inserts, and waiters against limits."""
