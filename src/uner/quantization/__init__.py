"""Exporting a trained classifier as an int8 ONNX graph. Nothing here mutates the model."""
