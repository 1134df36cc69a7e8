"""Fault injection into recorded and simulated drives."""
