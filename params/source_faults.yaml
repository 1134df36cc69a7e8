# Acts on faults of the inputs alone: a source that is silent, late, frozen, invalid, blind, offset or ghosting, a
# path that no source covers, and lost odometry or transforms. No single object slows the vehicle, not even a person
# who was lost on the path. Put your own sources and vehicle in, or copy `policy` into your file.
/**/uncertainty_monitor:
  ros__parameters:
    sources:
      lidar:
        topic: /lidar/objects

    ego:
      topic: /odom

    policy:
      object_hazards: false
