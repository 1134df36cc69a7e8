from tests.offline.recordings import SECOND, START, layout_for
from uncertainty_monitor.clips.builder import MEGABYTE, ClipBuilder
from uncertainty_monitor.clips.clip import Channel, Entry
from uncertainty_monitor.clips.ring import size_of
from uncertainty_monitor.clips.settings import RecorderSettings
from uncertainty_monitor.clips.triggers import Event, Trigger

OBJECTS = Channel("/objects", layout_for("/objects"), required=True)
IMAGES = Channel("/images", layout_for("/images"), extra=True)


class Recording:
    """A builder, ten frames a second, and a sink that keeps what it is given."""

    def __init__(self, *, stuck=False, **settings):
        self.builder = ClipBuilder(RecorderSettings(**settings), self)
        self.now, self.backlog, self.stuck = START, 0, stuck
        self.clips, self.entries, self.finished = [], [], 0

    def begin(self, clip, _past):
        self.clips.append(clip)
        self.entries.append([])

    def write(self, entry):
        self.entries[-1].append(entry)
        self.backlog += size_of(entry) * self.stuck

    def end(self):
        self.finished += 1

    def run(self, seconds, image=b""):
        for _ in range(round(seconds * 10)):
            self.now += SECOND // 10
            self.builder.take(Entry(self.now, OBJECTS, b"cars"))
            if image:
                self.builder.take(Entry(self.now, IMAGES, image))

    def fire(self, trigger=Trigger.FLICKER):
        return self.builder.fire(Event(self.now, trigger, trigger.value))

    def tenths(self, number=0, channel=OBJECTS):
        return [(each.time - START) * 10 // SECOND for each in self.entries[number] if each.channel is channel]


def test_a_clip_holds_the_seconds_before_and_after_its_trigger():
    recording = Recording()
    recording.run(10)
    recording.fire()
    recording.run(10)
    assert recording.tenths() == list(range(70, 121))
    assert recording.finished == 1


def test_clips_that_overlap_merge_and_take_the_gravest_cause():
    recording = Recording()
    recording.run(10)
    recording.fire()
    recording.run(4.5)  # Past the first clip's end, but the second would start inside it.
    recording.fire(Trigger.MODE)
    recording.run(10)
    (clip,) = recording.clips
    assert recording.tenths() == list(range(70, 166))
    assert clip.cause.trigger is Trigger.MODE


def test_endless_triggers_make_clips_of_bounded_length_with_nothing_lost_between_them():
    recording = Recording(longest=10)
    for _ in range(40):
        recording.run(1)
        recording.fire()
    assert max(clip.end - clip.start for clip in recording.clips) <= 10 * SECOND
    assert [tenth for number in range(len(recording.clips)) for tenth in recording.tenths(number)] == [*range(1, 401)]


def test_the_rate_limit_spares_a_safe_stop_and_ends_after_an_hour_that_no_jump_shortens():
    recording = Recording(clips_per_hour=1)
    recording.run(1)
    assert recording.fire()
    for jump in (0, 7200, -9000):
        recording.now += jump * SECOND
        recording.run(10)
        assert not recording.fire()
    assert recording.fire(Trigger.SAFE_STOP)
    recording.run(3600)
    assert recording.fire()


def test_a_busy_street_leaves_some_clips_for_the_operator():
    recording = Recording(clips_per_hour=4)
    for _ in range(5):
        recording.run(10)
        recording.builder.fire(Event(recording.now, Trigger.UNCERTAIN, "many", objects=5))
    assert len(recording.clips) == 3
    assert recording.fire(Trigger.SERVICE)


def test_a_stop_at_the_end_of_a_long_clip_keeps_its_seconds_before():
    recording = Recording(longest=5)
    recording.run(10)
    recording.fire()
    recording.run(1)
    recording.fire(Trigger.SAFE_STOP)
    assert [clip.cause.trigger for clip in recording.clips] == [Trigger.SAFE_STOP]


def test_a_stuck_disk_costs_images_first_within_the_memory_and_the_clip_says_so():
    recording = Recording(memory=1, stuck=True)
    recording.run(10, image=bytes(50_000))
    recording.fire()
    recording.run(2, image=bytes(50_000))
    (clip,) = recording.clips
    assert recording.backlog <= MEGABYTE
    assert recording.tenths() == list(range(70, 121))
    assert clip.shortened == {"/images"}
    assert clip.dropped == {"/images": 20 - sum(tenth > 100 for tenth in recording.tenths(channel=IMAGES))}


def test_messages_lost_on_the_way_count_only_in_the_clip_that_lacks_them():
    recording = Recording()
    for count in (100, 2):
        recording.run(5)
        recording.builder.lose("/images", count)
    recording.fire()
    recording.builder.lose("/images", 1)
    assert recording.clips[0].lost == {"/images": 3}


def test_a_clock_that_goes_back_ends_the_clip_and_the_next_holds_only_the_new_time():
    recording = Recording()
    recording.run(10)
    recording.fire()
    recording.run(1)
    recording.now = START
    recording.run(1)
    recording.fire()
    assert recording.clips[0].interrupted == "the clock went back"
    assert recording.tenths(1) == list(range(1, 11))
