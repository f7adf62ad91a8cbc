"""Text processing for every script: normalization, tokens, sentences, protected spans, markup and stemming."""
