"""What each source can see, and how far along the path they see together."""
