"""Extractive summarization with a hidden Markov model, and keyword extraction."""
