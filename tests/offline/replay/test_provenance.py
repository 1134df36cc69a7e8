import shutil

from tests.offline.recordings import chatter, write_mcap
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.offline.replay.provenance import bag_identity, run_record


def test_a_bag_is_the_same_wherever_it_lies_and_differs_from_another_of_its_size(tmp_path):
    bag = write_mcap(tmp_path / "here/drive.mcap", chatter(5), compression=None, use_chunking=False)
    moved = shutil.copytree(bag.parent, tmp_path / "there")
    (moved / "notes.txt").write_text("rain")
    assert bag_identity(moved) == bag_identity(moved / "metadata.yaml") == bag_identity(bag)
    other = bag_identity(write_mcap(tmp_path / "other.mcap", chatter(5, start=1), compression=None, use_chunking=False))
    assert other["bytes"] == bag_identity(bag)["bytes"] == bag.stat().st_size
    assert other["fingerprint"] != bag_identity(bag)["fingerprint"]


def test_the_recorded_parameters_are_enough_to_run_again():
    config = parse({"sources.lidar.topic": "/a", "sources.lidar.class_map.vehicle.car": "car", "policy.latch": False})
    parameters = run_record(config)["parameters"]
    assert parse(parameters) == config
    assert parameters["vehicle.width"] == config.vehicle.width
