# Autoware's stock launch, whose one detector is CenterPoint. All that is not here has its default: see default.yaml.
/**/uncertainty_monitor:
  ros__parameters:
    # List only the detectors that you run: a silent one is a failed one.
    sources:
      centerpoint:  # DetectedObjects
        topic: /perception/object_recognition/detection/centerpoint/objects
        classes: [car, truck, bus, trailer, bicycle, pedestrian]
        # The stock model's point_cloud_range. Lower it if your lidar sees less, and set field_of_view unless it
        # sees all round.
        range: 76.8
      # With perception_mode:=camera_lidar_fusion:
      # yolox:  # DetectedObjectsWithFeature
      #   topic: /perception/object_recognition/detection/rois0
      #   camera_info: /sensing/camera/camera0/camera_info

    arbitration:
      # So that ~/objects is DetectedObjects, which the tracker takes.
      lead: centerpoint

    ego:
      topic: /localization/kinematic_state

    # Before August 2025 it was /planning/scenario_planning/trajectory.
    trajectory:
      topic: /planning/trajectory

    vehicle:
      # Set these three from your vehicle_info.param.yaml.
      width: 1.9
      front: 3.8
      rear: 1.1
      # Autoware's stock max_vel. Change both together.
      max_speed: 4.17

    outputs: [autoware]
    # True for the first drives: it decides and reports, but commands nothing.
    shadow: false
