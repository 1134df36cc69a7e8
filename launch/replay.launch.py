"""The monitor on a bag: ros2 launch uncertainty_monitor replay.launch.py bag:=BAG params:=FILE."""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage


def _after_playing(event: ProcessExited, _context: LaunchContext) -> list[Shutdown]:
    """At the end of the bag the monitor stays up, since its exit would publish a SAFE_STOP that the drive never had."""
    return [Shutdown(reason="the bag could not be played")] if event.returncode else []


def _player(context: LaunchContext) -> list[ExecuteProcess]:
    given = context.launch_configurations
    options = [f"--params={given['params']}", f"--rate={given['rate']}", *["--loop"] * (given["loop"] == "true")]
    node = "/".join(filter(None, (given["namespace"].strip("/"), given["name"])))
    options.append(f"--node=/{node}")
    program = ExecutableInPackage("uncertainty-monitor", "uncertainty_monitor")
    command = [program, "play", *options, "--", given["bag"]]
    return [ExecuteProcess(cmd=command, name="play", output="screen", on_exit=_after_playing)]


def generate_launch_description() -> LaunchDescription:
    """Start the monitor on simulated time, and the player. It takes `namespace` and `name` too."""
    monitor = str(Path(__file__).with_name("monitor.launch.py"))
    arguments = {"params": LaunchConfiguration("params"), "use_sim_time": "true"}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder, or an .mcap or .db3 file"),
            DeclareLaunchArgument("params", description="The parameter file"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Seconds of the bag for each real second"),
            DeclareLaunchArgument("loop", default_value="false", choices=["true", "false"], description="Play again"),
            DeclareLaunchArgument(
                "commands", default_value="false", description="Send the file's outputs, which a bag cannot obey"
            ),
            IncludeLaunchDescription(monitor, launch_arguments=arguments.items()),
            OpaqueFunction(function=_player),
        ]
    )
