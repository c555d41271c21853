"""`sayso contracts learn`: finds contracts by experiment on a test instance, and proves them.

`learn.py` runs the plans (`examples/`). Each write in them is made between `probes`, the reads that
may show it (`trials/`), and recorded as a `Sample`. A write's samples form its `Study`, from which
`inference/` derives hypotheses and undos. `conclusions.py` turns the best into a contract, and
`output/` puts that in the user's file.
"""
