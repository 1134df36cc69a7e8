"""The commands for image models."""
