"""One command per figure in the docs: `python -m benchmarks.NAME DATA_FOLDER`."""
