"""Corpus preparation: reading, filtering, deduplication, splitting and binarization."""
