"""Metrics, significance tests, analysis and reports."""
