"""Mining: the corner cases of recorded drives, each as a bag of its own, and an index."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief import model
from uncertainty_monitor.clips.clip import (
    CAUSE,
    Channel,
    EarlierMessages,
    Entry,
    clip_bag,
    our_clip,
    read_json,
    write_json,
)
from uncertainty_monitor.clips.settings import RecorderSettings
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files import destination
from uncertainty_monitor.files.checksum import CHECKSUM
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.mine.choice import Pick, choose
from uncertainty_monitor.offline.mine.scan import Scan, scan
from uncertainty_monitor.offline.replay import output
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.wire import Layout
from uncertainty_monitor.wiring import TF_STATIC, Wiring

GENERATOR, INDEX = "uncertainty-monitor mine", "index.json"


class _ClipTask(NamedTuple):
    """The clips to cut from one bag, by the folder that each goes to, and the topics that their replay needs."""

    path: Path
    picks: dict[Path, Pick]
    required: frozenset[str]


def mine(
    bags: Sequence[Path],
    config: Config,
    settings: RecorderSettings,
    out: Path,
    *,
    budget: float,
    runner: BatchRunner,
    progress: Callable[[str, float], None] | None = None,
) -> dict[str, Any]:
    """Write the best clips, up to the share `budget` of all the bags' length, and return their index.

    A bad bag costs only its own clips, and if all are bad nothing is written.
    """
    if not 0 < budget <= 1:
        raise InputError(f"--budget is {budget:g}. Give a share of the recording, above 0 and at most 1")
    paths = dict(zip(output.output_names(bags), bags, strict=True))
    _earlier_clips(out, bags)
    job = partial(scan, config, model.load(config), settings)
    results = dict(zip(paths, runner.map(job, bags, progress and partial(progress, "Searching")), strict=True))
    scans = {name: result for name, result in results.items() if isinstance(result, Scan)}
    failures = [str(result) for result in results.values() if isinstance(result, InputError)]
    if not scans:
        return {"clips": [], "bags": [], "failures": failures}

    choice = choose(scans, budget)
    picks = {f"{rank:03}_{pick.bag}_{pick.clip.cause.trigger.value}": pick for rank, pick in enumerate(choice.picks, 1)}
    required = frozenset(resolve(topic.name) for topic in Wiring(config).topics.values() if topic.required)
    with destination.staged(out) as folder:
        runner.check_shared([folder])
        tasks = {
            name: _ClipTask(paths[name], {}, required) for name in dict.fromkeys(each.bag for each in choice.picks)
        }
        for name, pick in picks.items():
            tasks[pick.bag].picks[folder / name] = pick
        for failure in runner.map(_cut, list(tasks.values()), progress and partial(progress, "Writing")):
            if failure:
                raise failure
        earlier = _earlier_clips(out, [paths[name] for name in scans], picks)
        index = {
            "budget": budget,
            "recorded_seconds": round(sum(each.length for each in scans.values()) / SECOND, 3),
            "kept_seconds": round(sum(pick.clip.end - pick.clip.start for pick in choice.picks) / SECOND, 3),
            "near_duplicates": choice.duplicates,
            "over_budget": choice.over_budget,
            "bags": [{"path": str(paths[name]), "damage": each.damage} for name, each in scans.items()],
            "failures": failures,
            "clips": [
                {"name": name} | _facts(paths[pick.bag], pick) | pick.clip.described() for name, pick in picks.items()
            ],
        }
        write_json(folder / INDEX, GENERATOR, index)
    for clip in earlier:
        if clip.name not in picks:
            shutil.rmtree(clip)
    return index


def _earlier_clips(out: Path, bags: Sequence[Path], names: Collection[str] = ()) -> list[Path]:
    """The clips of these bags that this run replaces. InputError if it would overwrite anything else."""
    destination.check_folder(out)
    sources = {bag.resolve() for bag in bags}
    index = read_json(out / INDEX)
    ours = {clip: cause for clip in sorted(out.glob("*")) if (cause := our_clip(clip, GENERATOR))}
    earlier = {clip: cause for clip, cause in ours.items() if CHECKSUM in cause or _is_listed(clip, cause, index)}
    replaced = {clip.resolve() for clip in earlier}
    if bag := next((bag for bag in sources if out.resolve().is_relative_to(bag) or {bag, bag.parent} & replaced), None):
        raise InputError(f"the output would be written into or over the bag {bag}. Choose another --out")
    for cause in earlier.values():
        if Path(str(cause.get("bag"))) not in sources:
            raise InputError(f"{out} holds clips of {cause.get('bag')}, which is not mined now. Choose another --out")
    for target in (out / name for name in (INDEX, *names)):
        if target not in earlier and read_json(target / CAUSE).get("generator") == GENERATOR:
            raise destination.edited(target)
        marked = target in earlier or destination.starts_with_mark(target, f'"generator": "{GENERATOR}"')
        destination.check_replaceable(target, "just what `mine` wrote", ours=marked)
    return list(earlier)


def _is_listed(clip: Path, cause: dict[str, Any], index: dict[str, Any]) -> bool:
    """Whether the index says the same of a clip as its cause.json, which shows an edit where there is no checksum."""
    entry = {key: value for key, value in cause.items() if key not in ("generator", "format_version")}
    return isinstance(listed := index.get("clips"), list) and {"name": clip.name} | entry in listed


def _facts(path: Path, pick: Pick) -> dict[str, Any]:
    return {"bag": str(path.resolve()), "score": round(pick.score, 3)}


def _cut(task: _ClipTask) -> None:
    """Copy every topic into the clips, in one pass."""
    waiting = sorted(task.picks.items(), key=lambda each: (each[1].segment, each[1].clip.start), reverse=True)
    past, segment, now, until, clip = EarlierMessages(), 0, 0, (0, 0), None
    with Bag(task.path) as bag, ExitStack() as writing:
        channels = {name: _channel(bag, name, required=name in task.required) for name in bag.topics if bag.has(name)}
        for topic, time, data in bag.messages(channels):
            segment, now, entry = segment + (time < now), time, Entry(time, channels[topic], data)
            if clip and (segment, now) > until:
                clip = None
                writing.close()
            while waiting and (segment, now) >= (waiting[-1][1].segment, waiting[-1][1].clip.start):
                writing.close()
                folder, pick = waiting.pop()
                shutil.rmtree(folder, ignore_errors=True)  # A worker that was lost may have begun it.
                facts, until = _facts(task.path, pick), (pick.segment, pick.clip.end)
                clip = writing.enter_context(clip_bag(folder, GENERATOR, pick.clip, past.entries(), **facts))
            if clip and (segment, now) <= until:
                clip.write(entry)
            elif not waiting:
                break
            past.note(entry)
    if waiting:
        raise InputError(f"{task.path}: ended before its clips did. Was it changed meanwhile?")


def _channel(bag: Bag, name: str, *, required: bool) -> Channel:
    topic = bag.topics[name]
    try:
        layout = layout_in(bag, name)
    except InputError:  # Its bytes are worth keeping, though no one here can read them.
        layout = Layout(topic.type_name, "", topic.definition, {})
    return Channel(name, layout, topic.latched or name == TF_STATIC, required)
