"""File I/O: text decoding, tables, atomic output and progress reporting."""
