"""Part-of-speech tagging, morphological analysis and lemmatization with a second-order hidden Markov model."""
