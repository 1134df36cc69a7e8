"""The monitor, beside perception: ros2 launch uncertainty_monitor monitor.launch.py params:=FILE."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node


def _monitor(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    simulated = [{"use_sim_time": True}] if given["use_sim_time"].lower() == "true" else []
    muted = [{"outputs": [""]}] if given["commands"] == "false" else []
    # It is not respawned, since a new process would forget a latched stop.
    return [
        Node(
            package="uncertainty_monitor",
            executable="monitor_node",
            namespace=given["namespace"] or None,
            name=given["name"],
            parameters=[given["params"], *simulated, *muted],
            output="screen",
        )
    ]


def generate_launch_description() -> LaunchDescription:
    """Start monitor_node."""
    return LaunchDescription(
        [
            DeclareLaunchArgument("params", description="The parameter file"),
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace"),
            DeclareLaunchArgument("name", default_value="uncertainty_monitor", description="The node's name"),
            DeclareLaunchArgument(
                "use_sim_time",
                default_value="false",
                choices=["true", "false", "True", "False"],
                description="Follow /clock, whatever the parameter file says",
            ),
            DeclareLaunchArgument(
                "commands", default_value="true", choices=["true", "false"], description="Send the file's outputs"
            ),
            OpaqueFunction(function=_monitor),
        ]
    )
