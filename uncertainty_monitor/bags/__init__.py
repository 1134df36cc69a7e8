"""Reading and writing rosbag2, for the recorder, the player and the commands."""
