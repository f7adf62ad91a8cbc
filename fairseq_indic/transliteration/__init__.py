"""Transliteration between Latin and the scripts of India, and between those scripts."""
