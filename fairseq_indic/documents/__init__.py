"""Translation of files: one reader and writer for each format, over the shared step in `passages`."""
