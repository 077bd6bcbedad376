"""Cross-validation of many models at once.

A `design` says which models there are. The `run` takes them a slab of problems at a time: as
batches, from the slab's `sums`, and `alone` where a batch cannot serve. The `tally` gathers the
`result`. `permutations` shuffles the labels.
"""
