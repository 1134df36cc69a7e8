"""A first parameter file from a bag, for `init`."""
