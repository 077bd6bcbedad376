"""What the adapters share: the models that they take, and partitions on a cluster."""
