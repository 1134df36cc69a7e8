"""The ONNX Runtime back end, and the edits that make a graph fit for sampling."""
