import pytest

pytest.importorskip("rclpy")

from rcl_interfaces.msg import Parameter, ParameterValue
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.node import Node
from sensor_msgs.msg import Image

from uncertainty_monitor.ros.inbox import Inbox


def test_a_request_that_rclpy_cannot_read_does_not_end_the_node(rig):
    node = Node("served")
    inbox = Inbox(node)
    setter = rig.node.create_client(SetParameters, "/served/set_parameters")
    getter = rig.node.create_client(GetParameters, "/served/get_parameters")
    warnings = []
    node.get_logger().warning = warnings.append
    rig.until(lambda: setter.service_is_ready() and getter.service_is_ready())

    untyped = SetParameters.Request(parameters=[Parameter(name="speed", value=ParameterValue(type=42))])
    rig.until(lambda: warnings, lambda: (setter.call_async(untyped), inbox.take(0)))
    assert "42" in warnings[0]
    rig.until(getter.call_async(GetParameters.Request(names=["use_sim_time"])).done, lambda: inbox.take(0))
    node.destroy_node()


def test_a_camera_whose_topic_is_swapped_with_another_is_remapped_once(rig):
    camera = pytest.importorskip("uncertainty_monitor.ros.estimator.camera")
    right = rig.node.create_publisher(Image, "/right", 1)
    node = Node("swapped", cli_args=["--ros-args", "-r", "/left:=/right", "-r", "/right:=/left"])
    rig.until(lambda: node.count_publishers("/right"))
    assert camera.ImageSubscriber(node, "/left").connect() == "is connected but quiet"
    rig.until(right.get_subscription_count)
    node.destroy_node()
