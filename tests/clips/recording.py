"""Small clips, written as the recorder writes them."""

from tests.offline.recordings import SECOND, START, layout_for
from uncertainty_monitor.clips.clip import Channel, Clip, Entry
from uncertainty_monitor.clips.store import ClipStore
from uncertainty_monitor.clips.triggers import Event
from uncertainty_monitor.clips.writer import ClipWriter

CHATTER = Channel("/chatter", layout_for("/chatter"), required=True)


def record(folder, *clips, quota=1e9, past=()):
    """Each clip is a trigger and a size. Returns the warnings."""
    warnings = []
    with ClipWriter(ClipStore(folder, quota), lambda _: None, warnings.append) as writer:
        for trigger, size in clips:
            clip = Clip(START, START + SECOND)
            clip.add(Event(START, trigger, "why"))
            writer.begin(clip, list(past))
            writer.write(Entry(START + 1, CHATTER, bytes(size)))
            writer.end()
    assert writer.backlog == 0
    return warnings


def numbers(folder):
    return sorted(int(path.name[:6]) for path in folder.glob("*Z"))
