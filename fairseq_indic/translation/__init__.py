"""Inference with a trained model: the Translator, document segmentation, span protection and the engines."""
