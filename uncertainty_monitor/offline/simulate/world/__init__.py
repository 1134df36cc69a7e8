"""What is really there in a simulation: the road, its users and the vehicle."""
