"""Faults to lay over a recording."""
