"""An end-to-end demonstration on a generated phrasebook."""
