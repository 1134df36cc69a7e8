"""The ROS side of `play`, `watch` and `simulate --live`."""
