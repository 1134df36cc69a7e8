"""A bag through the monitor, and the record and scores of what it decided."""
