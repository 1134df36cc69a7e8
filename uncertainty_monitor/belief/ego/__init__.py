"""How the vehicle moves, whether that measurement is plausible, and the path that it will take."""
