"""Autoware's velocity limit."""
