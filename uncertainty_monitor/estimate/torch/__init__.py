"""The torch back end, and layers for torch models."""
