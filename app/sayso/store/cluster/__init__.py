"""What a cluster shares through PostgreSQL: its jobs, workers, write locks and counters."""
