"""The fairseq models. fairseq imports each module here for `--user-dir`."""
