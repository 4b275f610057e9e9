"""Models of posteriordb (Magnusson and others, 2025), from the folder COMPSTAT_REFERENCE names."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def folders() -> list[Path]:
    """Each has a `model.stan` and a `data.json`."""
    if not (reference := os.environ.get("COMPSTAT_REFERENCE")):
        return []
    return sorted(path.parent for path in Path(reference).glob("posteriordb/*/model.stan"))


def folder_of(name: str) -> Path:
    return next(folder for folder in folders() if name in folder.name)


def data_of(name: str) -> SimpleNamespace:
    data = json.loads((folder_of(name) / "data.json").read_text())
    return SimpleNamespace(
        **{k: np.array(v) if isinstance(v, list) else v for k, v in data.items()}
    )
