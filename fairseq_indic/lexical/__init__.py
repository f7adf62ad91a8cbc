"""Lexical resources from word alignment: the lexicon, subword alignments and word senses."""
