"""What every other module may use: array types, option checks, the machine and its kernels."""
