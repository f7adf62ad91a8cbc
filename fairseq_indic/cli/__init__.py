"""The `fairseq-indic` command: parse arguments, call the Python API, print the result.

A module holds one group of related commands in a Typer `app`, which `main.build_app` adds. `--help` imports all of
them, so they list in `__lazy_modules__` every module that a signature does not need. A parameter's name is its flag,
unless its `Option` names one.
"""
