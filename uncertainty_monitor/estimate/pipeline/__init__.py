"""The stages from an image to detections, whichever back end runs the network."""
