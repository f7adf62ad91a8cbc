"""Datasets, data augmentation and dictionaries for the fairseq tasks."""
