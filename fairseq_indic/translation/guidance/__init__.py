"""Lexicon-guided beam search: a second pass over the sentences in which a small Transformer omitted words."""
