"""Every parameter, limit and constant, and ROS's parameter files."""
