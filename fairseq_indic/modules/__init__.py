"""Neural network layers that operate on packed sequences, without padding."""
