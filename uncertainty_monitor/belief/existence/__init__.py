"""Whether each object is real: the evidence, the existence filter and the life cycle."""
