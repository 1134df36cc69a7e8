"""Stepping through CDR, the bytes of any message, in compiled code."""
