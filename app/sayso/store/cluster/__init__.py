"""What processes share through PostgreSQL: the job queue, write locks and counters."""
