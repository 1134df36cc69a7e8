"""Ways for a twist to be wrong, as values for Drive.edit_ego."""

import math

WRONG_TWISTS = {
    "zero": lambda pose, _speed, _yaw_rate: (pose, 0.0, 0.0),
    "world frame": lambda pose, speed, yaw_rate: (pose, speed * math.cos(pose[2]), yaw_rate),
    "wrong sign": lambda pose, speed, yaw_rate: (pose, -speed, yaw_rate),
    "km/h": lambda pose, speed, yaw_rate: (pose, 3.6 * speed, yaw_rate),
    "z down": lambda pose, speed, yaw_rate: (pose, speed, -yaw_rate),
}
