"""What is needed to reproduce a run: the software, the parameters, the model and the bags."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from uncertainty_monitor import __version__
from uncertainty_monitor.bags.bag import METADATA
from uncertainty_monitor.config.schema import Config

#: Bytes read at each end of a storage file. An MCAP file's last hold its index and checksum.
_END = 2**16
_STORAGE = (".mcap", ".db3", ".zst", ".zstd")


def run_record(config: Config, params: Path | None = None, faults: Sequence[NamedTuple] = ()) -> dict[str, Any]:
    """The versions, every parameter with the defaults filled in, the model's digest and the injected faults."""
    return {
        "versions": {
            "uncertainty-monitor": __version__,
            "Python": platform.python_version(),
            "numpy": np.__version__,
            "numba": numba.__version__,
            "system": f"{platform.system()} {platform.machine()}",
        },
        "params_file": str(params or ""),
        "parameters": dict(_dotted(config.model_dump(mode="json"))),
        "model_sha256": hashlib.sha256(Path(config.model).read_bytes()).hexdigest() if config.model else "",
        # JSON has no infinity, so a fault that never ends lasts None.
        "faults": [{key: None if value == np.inf else value for key, value in f._asdict().items()} for f in faults],
    }


def bag_identity(path: Path) -> dict[str, Any]:
    """A bag's size, and a digest of each storage file's size and ends, which costs the same however long it is."""
    folder = path.parent if path.name == METADATA else path
    files = sorted(file for file in folder.iterdir() if file.suffix in _STORAGE) if folder.is_dir() else [path]
    digest, total = hashlib.sha256(), 0
    for file in filter(Path.is_file, files):
        total += (size := file.stat().st_size)
        with file.open("rb") as stream:
            digest.update(size.to_bytes(8, "little") + stream.read(_END))
            stream.seek(max(size - _END, 0))
            digest.update(stream.read(_END))
    return {"bytes": total, "fingerprint": digest.hexdigest()[:16]}


def _dotted(group: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in group.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
