"""A million mutated messages, and thousands of mutated files, with every index in the compiled loops checked.

NUMBA_BOUNDSCHECK checks the arrays. It cannot see the loads of wire/cdr/spans.py, which always check their own bounds.
A fault is a crash, a hang, a read out of bounds, an exception other than the promised refusal (even one that the
monitor would outlive), or output that is not sound. To see one again, give its target and `--first` its episode.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.fuzz.campaign import campaign
from tests.fuzz.targets import TARGETS
from uncertainty_monitor import monitor

INPUTS = {"objects": 450_000, "vehicle": 200_000, "pictures": 50_000, "monitor": 300_000}
INPUTS |= {"models": 2000, "parameters": 2000, "weights": 3000}


def main() -> int:
    """Print what was tried, and the first of each kind of fault."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(INPUTS), help=f"of {', '.join(INPUTS)}")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of inputs")
    parser.add_argument("--first", type=int, default=0, help="the first episode, which is its seed")
    arguments = parser.parse_args()
    # Compiling must not count as a hang. Even the readers' seeds come from a drive through the monitor.
    monitor.compile_now()
    faults = 0
    for name in arguments.targets:
        tried, findings = campaign(TARGETS[name], arguments.share * INPUTS[name], arguments.first)
        print(f"{name}: {tried:,} inputs, {len(findings)} faults", flush=True)
        for fault, count in Counter(finding.fault for finding in findings).items():
            first = next(finding for finding in findings if finding.fault == fault)
            print(f"  {count} × {fault}, first in episode {first.episode}\n{first.details}", flush=True)
        faults += len(findings)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
