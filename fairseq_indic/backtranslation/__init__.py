"""Back-translation: a synthetic corpus from monolingual text and a reverse model."""
