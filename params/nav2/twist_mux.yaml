# For `outputs: [nav2]`. Give twist_mux this file after your own, or merge the two entries into yours.
# The key and the topics fit any namespace that twist_mux shares with the monitor.
/**/twist_mux:
  ros__parameters:
    topics:
      # A lock only blocks commands. This input sends the zero, and must not rank below the lock.
      uncertainty_monitor_stop:
        topic: uncertainty_monitor/cmd_vel_stop
        timeout: 0.25
        priority: 255
    locks:
      # A heartbeat: the timeout locks when the monitor dies, and until it starts. 0 would turn that off.
      uncertainty_monitor:
        topic: uncertainty_monitor/lock
        timeout: 0.25
        priority: 255
