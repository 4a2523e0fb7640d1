"""Noise models as JSON, for the folder of a saved score."""

from dataclasses import fields
from typing import Any

import numpy as np

from scoreprior import noise
from scoreprior.noise import NoiseModel

KNOWN: dict[str, Any] = {name: getattr(noise, name) for name in noise.__all__}
Record = dict[str, Any] | None


def to_record(model: Any) -> Record:
    """None if a user's own model is any part of it, since loading must never run stored code."""
    if type(model) not in KNOWN.values():
        return None
    record: dict[str, Any] = {"model": type(model).__name__}
    for field in fields(model):
        value = getattr(model, field.name)
        record[field.name] = to_record(value) if field.name == "inner" else np.array(value).tolist()
    return record if record.get("inner", True) else None


def from_record(record: Record) -> NoiseModel | None:
    if record is None:
        return None
    values = {name: from_record(v) if name == "inner" else v for name, v in record.items()}
    return KNOWN[values.pop("model")](**values)  # type: ignore[index]
