"""The exact nearest-prototype search: its index, its tuning and its kernels."""
