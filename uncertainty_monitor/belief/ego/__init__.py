"""How the vehicle moves, whether that can be believed, and the path that it will take."""
