"""From a network's samples to detections with their uncertainty."""
