"""Uncertainty for segmentation models: maps, components and MetaSeg."""
