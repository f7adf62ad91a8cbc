"""The text pipeline: converts raw sentences to token ids and back. It is stored in both DATA and MODEL."""
