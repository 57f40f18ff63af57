"""Every interface that no other part times, on a small and on a large input."""
