"""Whether each source is sound: its messages, its scores, and its content beside the others."""
