"""Many models at a time.

`batches` runs the one policy of estimation on the moments of many models, and `decisions` scores
with the result. `problems` reads an X that holds several problems. `model` is `Batched`'s fitted
model, whose moments come from `slices` or from `label_columns`.
"""
