"""Finding the corner cases of recorded drives."""
