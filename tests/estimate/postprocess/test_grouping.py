import math
from itertools import combinations, product

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import from_passes
from uncertainty_monitor.estimate.postprocess.grouping import ground_overlaps, group
from uncertainty_monitor.estimate.postprocess.reduce import Rules
from uncertainty_monitor.estimate.postprocess.table import (
    BROKEN,
    EMPTY,
    KEPT,
    OVERFLOW,
    UNSETTLED,
    Budget,
    pack,
    unpack,
)

NAMES, FORMATS, RULES = ("car", "person", "bicycle"), {4: "cxcywh", 7: "xyzlwh_yaw"}, Rules(0.2, 0.5)
BOX, NOTHING = [50, 50, 20, 40], ([], [], [])
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def car(x=20, y=0, yaw=0):
    return [x, y, 0.8, 4.5, 1.8, 1.6, yaw]


def walker(x=20, y=0):
    return [x, y, 0.9, 0.6, 0.6, 1.8, 0]


def alone(*boxes):
    """One box in each pass, best first."""
    passes = [([box], [0.9 - at / 100], ["car"]) for at, box in enumerate(boxes)]
    return from_passes(passes, box_format=FORMATS[len(boxes[0])])


def crowd(seed, size, count=6, objects=14):
    """So dense that groups compete, with misses, confused classes and flipped headings."""
    rng = np.random.default_rng(seed)
    low, high = ([0, 0, 20, 20], [50, 50, 40, 40]) if size == 4 else ([0, 0, 0, 0.6, 0.6, 1, -3], [8, 8, 1, 5, 2, 2, 3])
    truth, kinds = rng.uniform(low, high, (objects, size)), rng.integers(0, 3, objects)
    for _ in range(count):
        boxes = truth + rng.uniform(-1, 1, truth.shape) * (3 if size == 4 else 0.4)
        boxes[:, 6:] += math.pi * rng.integers(0, 2, (objects, 1))
        labels, seen = np.where(rng.random(objects) < 0.2, 0, kinds), rng.random(objects) < 0.8
        yield boxes[seen].astype(np.float32), rng.uniform(0.05, 1, seen.sum()).astype(np.float32), labels[seen]


def likeness(a, b):
    if len(a) == 4:
        ends = np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2) - np.maximum(a[:2] - a[2:] / 2, b[:2] - b[2:] / 2)
        shared = ends.clip(0).prod()
        return shared / (a[2:].prod() + b[2:].prod() - shared)
    turns = [np.array([[math.cos(c[6]), -math.sin(c[6])], [math.sin(c[6]), math.cos(c[6])]]) for c in (a, b)]
    one, two = (turn @ np.diag(c[3:5] ** 2 + 1) @ turn.T / 12 for turn, c in zip(turns, (a, b), strict=True))
    mean, apart, det = (one + two) / 2, a[:2] - b[:2], np.linalg.det
    return math.exp(
        -2 * (apart @ np.linalg.solve(mean, apart) / 8 + math.log(det(mean) / (det(one) * det(two)) ** 0.5) / 2)
    )


def bits(p):
    return -sum(q * math.log2(q) for q in (p, 1 - p) if q > 0)


def reference_groups(passes):
    rows = [
        (t, box.astype(float), float(score), label)
        for t, one in enumerate(passes)
        for box, score, label in zip(*one, strict=True)
    ]
    rows.sort(key=lambda row: -row[2])
    pairs = [
        (likeness(a[1], b[1]), a[3] == b[3], i, j)
        for (i, a), (j, b) in combinations(enumerate(rows), 2)
        if a[0] != b[0]
    ]
    taken, partners = set(), {}
    for overlap, same, i, j in sorted(pairs, key=lambda pair: -pair[0] - pair[1]):
        if overlap > 0.5 and taken.isdisjoint(ends := {(i, rows[j][0]), (j, rows[i][0])}):
            taken |= ends
            partners[i, j] = overlap + same
    groups = {}
    for j, row in enumerate(rows):
        founder = max((i for i in groups if (i, j) in partners), key=lambda i: partners[i, j], default=j)
        groups.setdefault(founder, []).append(row)
    return groups.values()


def reference(passes, threshold):
    """In float64 and plain loops: each group's label, score, aleatoric, epistemic, box and covariance, best first."""
    found = []
    for members in reference_groups(passes):
        label = max(range(3), key=lambda kind: sum(row[2] for row in members if row[3] == kind))
        scores = [row[2] for row in members if row[3] == label]
        score, aleatoric = sum(scores) / len(passes), sum(map(bits, scores)) / len(passes)
        boxes = np.array([row[1] for row in members])
        if boxes.shape[1] == 7:
            axis = boxes[0, 6] + np.angle(np.exp(2j * (boxes[:, 6] - boxes[0, 6])).sum()) / 2
            boxes[:, 6] = [axis + math.remainder(yaw - axis, math.pi) for yaw in boxes[:, 6]]
        box, covariance = boxes.mean(axis=0), np.cov(boxes.T, ddof=min(len(boxes) - 1, 1))
        box[6:] = [math.remainder(yaw, math.tau) for yaw in box[6:]]
        found.append((label, score, aleatoric, bits(score) - aleatoric, box, covariance))
    return list(zip(*sorted((row for row in found if row[1] >= threshold), key=lambda row: -row[1]), strict=True))


def assert_figures(found, expected):
    figures = found.scores, found.aleatoric, found.epistemic, found.boxes, found.covariance
    for figure, wanted in zip(figures, expected[1:], strict=True):
        np.testing.assert_allclose(figure, wanted, rtol=1e-4, atol=2e-5)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tables(passes, rows=24):
    """As the pipeline gives them: kept rows among empty ones, which may hold anything."""
    size = passes[0][0].shape[1]
    result = torch.full((len(passes), rows, 5 + size + size * size), torch.nan)
    result[..., 0] = EMPTY
    for table, one in zip(result, passes, strict=True):
        boxes, scores, labels = map(torch.as_tensor, one)
        kept = pack(
            torch.full_like(scores, KEPT), (labels, scores, scores, scores), boxes, torch.ones(len(boxes), size, size)
        )
        table[torch.randperm(rows)[: len(kept)]] = kept
    return result


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("seed", "size"), list(product(range(6), FORMATS)))
def test_a_crowd_has_the_figures_of_a_float64_reference(seed, size, device):
    passes = list(crowd(seed, size))
    on_device = [[torch.as_tensor(part, device=device) for part in one] for one in passes]
    found, expected = from_passes(on_device, box_format=FORMATS[size], names=NAMES), reference(passes, 0)
    assert found.labels == [NAMES[label] for label in expected[0]]
    assert_figures(found, expected)


@pytest.mark.parametrize("size", FORMATS)
def test_tables_are_grouped_alike_once_their_shifts_are_taken_off(size):
    passes, shifts = list(crowd(7, size)), torch.rand(6, 1, size) * 3
    shifted = tables([(boxes + shift.numpy(), *rest) for (boxes, *rest), shift in zip(passes, shifts, strict=True)])
    table, expected = group(shifted, shifts, RULES, Budget(rounds=9)), reference(passes, RULES.threshold)
    assert (table[:, 0].max(), unpack(table.numpy()).labels.tolist()) == (KEPT, list(expected[0]))
    assert_figures(unpack(table.numpy()), expected)


@pytest.mark.parametrize("state", [UNSETTLED, OVERFLOW, BROKEN])
def test_one_rows_fault_is_carried_through(state):
    passes = tables(list(crowd(0, 4)))
    passes[3, 5, 0] = state
    assert group(passes, None, RULES, Budget(rounds=9))[:, 0].max() == state


@pytest.mark.parametrize(("budget", "state"), [(Budget(8, 9), OVERFLOW), (Budget(rounds=1), UNSETTLED)])
def test_too_small_a_budget_is_told(budget, state):
    assert group(tables(list(crowd(0, 4))), None, RULES, budget)[:, 0].max() == state


@pytest.mark.parametrize("size", FORMATS)
def test_grouping_needs_no_value_on_the_host(size):
    assert group(tables(list(crowd(0, size))).to("meta"), None, RULES, Budget()).shape == (6 * 24, 5 + size + size**2)


@pytest.mark.gpu
@pytest.mark.parametrize("size", FORMATS)
def test_grouping_replays_in_a_cuda_graph(size):
    passes, graph, later = tables(list(crowd(0, size))).cuda(), torch.cuda.CUDAGraph(), list(crowd(1, size))
    group(passes, None, RULES, Budget(rounds=9))
    with torch.cuda.graph(graph):
        table = group(passes, None, RULES, Budget(rounds=9))
    passes.copy_(tables(later))
    graph.replay()
    assert_figures(unpack(table.cpu().numpy()), reference(later, RULES.threshold))


def test_a_rider_and_a_bicycle_stay_two_even_where_a_pass_misses_the_rider():
    both = [BOX, BOX], [0.9, 0.6], ["person", "bicycle"]
    found = from_passes([both, both, ([BOX], [0.6], ["bicycle"]), both], box_format="cxcywh")
    assert (found.labels, found.scores.tolist()) == (["person", "bicycle"], pytest.approx([0.675, 0.6]))


def test_passes_that_dispute_the_class_give_one_object_and_epistemic_uncertainty():
    found = from_passes([([BOX], [1], [label]) for label in ("truck", "car", "car", "car")], box_format="cxcywh")
    assert (found.labels, found.scores[0], found.aleatoric[0]) == (["car"], 0.75, 0)
    assert found.epistemic[0] == pytest.approx(bits(0.75))


def test_what_one_pass_of_many_saw_is_kept_unless_the_threshold_says_otherwise():
    passes = [NOTHING] * 31 + [([BOX], [0.32], ["person"])]
    found = from_passes(passes, box_format="cxcywh")
    assert (found.scores.tolist(), found.boxes.tolist(), found.covariance.any()) == (
        [pytest.approx(0.01)],
        [BOX],
        False,
    )
    assert from_passes(passes, box_format="cxcywh", threshold=0.02).labels == []


def test_many_equal_boxes_settle_into_as_many_groups():
    found = from_passes([([BOX] * 20, [0.5] * 20, ["car"] * 20)] * 3, box_format="cxcywh")
    assert found.scores.tolist() == [0.5] * 20


@pytest.mark.parametrize(
    ("one", "other", "groups"),
    [
        (walker(), walker(y=0.45), 1),
        (walker(), walker(y=0.8), 2),
        (car(yaw=0.8), car(21, 1, 0.8), 1),
        (car(yaw=0.8), car(18.6, 1.4, 0.8), 2),
        (car(), car(yaw=0.4), 1),
        (car(), car(24.6), 2),
        (car(), walker(), 2),
    ],
)
def test_overlap_on_the_ground_suits_pedestrians_and_turned_cars(one, other, groups):
    assert len(alone(one, other).labels) == groups


def test_a_footprint_is_the_same_whichever_way_round_it_faces():
    assert ground_overlaps(torch.tensor([car(yaw=0.3), car(yaw=0.3 + math.pi)])).min() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("yaws", "mean"), [((3.1, -0.1), 3.0708), ((-0.1, 3.1), -0.0708), ((3.1, -3.0), -3.0916)])
def test_yaw_is_averaged_modulo_a_half_turn_and_faces_as_the_best_box_does(yaws, mean):
    found = alone(*(car(yaw=yaw) for yaw in yaws))
    assert found.boxes[0, 6] == pytest.approx(mean, abs=1e-4)
    assert found.covariance[0, 6, 6] == pytest.approx(math.remainder(yaws[0] - yaws[1], math.pi) ** 2 / 2, rel=1e-3)


def test_one_pass_states_no_epistemic_uncertainty():
    assert np.isnan(alone(BOX).epistemic).all()


@pytest.mark.parametrize("size", FORMATS)
def test_passes_that_all_saw_nothing_give_an_empty_frame_of_their_kind(size):
    found = from_passes([NOTHING, (torch.zeros(0, size), np.zeros(0), torch.zeros(0))], box_format=FORMATS[size])
    assert (found.labels, found.boxes.shape, found.covariance.shape) == ([], (0, size), (0, size, size))


@pytest.mark.parametrize(
    ("box_format", "box"), [("xyxy", [40, 30, 60, 70]), ("xywh", [40, 30, 20, 40]), ("cxcywh", BOX)]
)
def test_tensors_arrays_lists_and_dicts_mix_and_are_left_unchanged(box_format, box):
    tensor, array = torch.tensor([box], dtype=torch.float32, requires_grad=True), np.array([box], np.float32)
    passes = [
        (tensor, torch.tensor([0.5], dtype=torch.bfloat16), torch.tensor([3.0])),
        (array, np.array([0.5]), np.array(["bus"])),
        {"boxes": [box, [0] * 4], "scores": [0.5, 0], "labels": [3, 3]},
    ]
    found = from_passes(iter(passes), box_format=box_format, names={3: "bus"})
    assert (found.labels, found.scores.tolist(), found.boxes.tolist()) == (["bus"], [0.5], [BOX])
    assert tensor.tolist() == array.tolist() == [box]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ((BOX, [0.5], [0]), r"shape \(4,\), but cxcywh needs \(N, 4\)"),
        (([car()], [0.5], [0]), r"shape \(1, 7\)"),
        (([BOX, [1]], [0.5], [0]), "rows of one length"),
        (([[1, 1, -1, 1]], [0.5], [0]), "negative side"),
        (([[1, 1, math.nan, 1]], [0.5], [0]), "boxes hold NaN"),
        (([BOX], [math.inf], [0]), "scores hold NaN or infinity"),
        (([BOX], [2.5], [0]), "2.5, outside 0 to 1"),
        (([BOX], [-0.5], [0]), "outside 0 to 1"),
        (([BOX], [[0.5]], [0]), r"scores of shape \(1, 1\)"),
        (([BOX], None, [0]), "has no scores"),
        (([BOX], [0.5], [0, 1]), "and 2 labels"),
        (([BOX], [0.5], "car"), "one name or number for each box"),
        *((([BOX], [0.5], [label]), "has no name") for label in (3, -1, 0.5, [0])),
        (([BOX], [0.5]), "must be"),
        ({"boxes": [BOX]}, "must be"),
    ],
)
def test_a_bad_pass_is_named_with_what_is_wrong(bad, words):
    with pytest.raises(InputError, match=f"pass 1: .*{words}"):
        from_passes([NOTHING, bad], box_format="cxcywh", names=NAMES)


@pytest.mark.parametrize(
    ("passes", "options", "words"),
    [
        ([], {}, "no passes"),
        ([NOTHING], {"box_format": "corners"}, "Use one of xyxy"),
        ([NOTHING], {"threshold": math.nan}, "between 0 and 1"),
        ([([BOX] * 5000, [0.5] * 5000, ["car"] * 5000)] * 2, {}, "Suppress each pass's duplicates"),
    ],
)
def test_a_call_that_cannot_work_is_refused(passes, options, words):
    with pytest.raises(InputError, match=words):
        from_passes(passes, **{"box_format": "cxcywh"} | options)
