"""Importing published translation models: IndicTrans2, NLLB, M2M100, Marian, T5 and stock fairseq Transformers."""
