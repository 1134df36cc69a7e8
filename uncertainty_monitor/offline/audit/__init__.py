"""How often a model's predictions change under shifts of one pixel and between frames, with the worst cases."""
