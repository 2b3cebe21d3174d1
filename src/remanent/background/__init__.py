"""Threads and processes: the supervisor of background jobs, and what it takes to survive `fork`."""
