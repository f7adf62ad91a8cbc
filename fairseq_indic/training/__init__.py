"""Training a MODEL from DATA: presets, planning, and running fairseq's trainer on one or more processes."""
