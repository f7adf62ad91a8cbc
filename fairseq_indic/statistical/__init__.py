"""The `bayes` preset: a word-based statistical translator that trains in seconds."""
