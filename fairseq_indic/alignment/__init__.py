"""Word alignment: the HMM aligner, its Pharaoh output, and the filter for misaligned sentence pairs."""
