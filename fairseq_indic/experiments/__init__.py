"""Experiments: variants of `prepare` and `train`, compared on the same held-out sentences."""
