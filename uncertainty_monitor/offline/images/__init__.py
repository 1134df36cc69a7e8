"""Running and training image models on recorded images."""
