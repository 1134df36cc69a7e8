"""Predicting from the image that the detector is failing."""
