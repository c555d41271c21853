"""The architectures compared. Those without Sayso's guarantees exist only here."""
