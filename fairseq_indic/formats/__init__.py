"""Stored formats: versioned manifests, the DATA and MODEL directories, and the indexed dataset."""
