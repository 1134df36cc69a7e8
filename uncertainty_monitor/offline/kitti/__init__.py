"""KITTI tracking drives as labelled bags."""
