"""Scorers for `fairseq-generate --scoring`, and validation metrics."""
