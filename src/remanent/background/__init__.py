"""Threads and processes: the supervisor of background jobs, and safe use of `fork`."""
