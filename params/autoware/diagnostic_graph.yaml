# For Autoware's diagnostic graph. It does nothing until both units are linked: see docs/vehicle/autoware.md.
# `node` is the monitor's full name without the first slash, such as front/uncertainty_monitor.
units:
  # ERROR in any SAFE_STOP. Link it under /autoware/modes/autonomous, for a comfortable stop.
  - path: /uncertainty_monitor/comfortable_stop
    type: diag
    node: uncertainty_monitor
    name: monitor
    timeout: 1.0

  # ERROR when a comfortable stop will not do. Link it under /autoware/perception, for an emergency stop.
  - path: /uncertainty_monitor/emergency_stop
    type: diag
    node: uncertainty_monitor
    name: emergency
    timeout: 1.0
