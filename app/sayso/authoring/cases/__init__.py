"""`sayso contracts test`: runs a table of cases against the contracts, with no server."""
