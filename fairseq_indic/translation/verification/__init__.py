"""Checking each translation against its source, repairing it, and estimating its confidence."""
