# A slow indoor robot with one camera and nobody at hand. All that is not here has its default: see default.yaml.
/**/uncertainty_monitor:
  ros__parameters:
    sources:
      camera:
        topic: /camera/detections
        camera_info: /camera/camera_info

    ego:
      topic: /odom

    # Nav2's path, in place of the arc that is being driven.
    # trajectory: {topic: /plan}

    vehicle:
      width: 0.45
      front: 0.25
      rear: 0.25
      max_speed: 1.0
      deceleration: 1.0
      reaction_time: 0.5
      margin: 0.25
      min_path: 1.0

    policy:
      # Nobody is there to call reset, so a stop ends by itself once perception is sound again.
      latch: false
      creep_speed: 0.15
      limit_fall_rate: 1.0
      limit_rise_rate: 0.3
