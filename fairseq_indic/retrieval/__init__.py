"""Cross-language information retrieval: building an INDEX, and searching it with BM25 and dense vectors."""
