"""Finished runs on disk: `<store>/<dataset>/<method>/<key>/`."""

import hashlib
import io
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from shortbench.schemas.run import FailureRecord, RunRecord, Setup
from shortbench.scoring.metrics import Predictions
from shortbench.support.console import warn
from shortbench.support.files import acquire_lock, slug, write_atomically, writing_to

RECORD = "record.json"
FAILURE = "failure.json"
PREDICTIONS = "predictions.npz"
GRADIENTS = "gradients.safetensors"
MODELS = "models.safetensors"


def key_of(setup: Setup) -> str:
    """A method whose code is unknown gets a key that nothing will ask for again."""
    text = json.dumps(setup.model_dump(mode="json"), sort_keys=True)
    salt = uuid.uuid4().hex if setup.method.code is None else ""
    return hashlib.sha256((text + salt).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Slot:
    """The folder of one run."""

    folder: Path

    @classmethod
    def of(cls, store: Path, setup: Setup) -> "Slot":
        return cls(store / slug(setup.dataset.id) / slug(setup.method.name) / key_of(setup))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held while a run trains, so that another process waits for its result."""
        with writing_to(self.folder, "--out"):
            lock = acquire_lock(self.folder / ".lock")
        try:
            yield
        finally:
            lock.release()

    def load(self) -> RunRecord | None:
        """The record, if it and the files that it lists are whole."""
        if not (self.folder / RECORD).is_file():
            return None
        try:
            record = RunRecord.model_validate_json((self.folder / RECORD).read_bytes())
            if all(_sha(self.read(name)) == sha for name, sha in record.files.items()):
                return record
        except (OSError, ValidationError):
            pass
        warn(f"The stored run in {self.folder} is damaged, and counts as missing.")
        return None

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def save(self, record: RunRecord, files: Mapping[str, bytes]) -> RunRecord:
        """The record goes last: a run exists once it is there."""
        record = record.model_copy(update={"files": {k: _sha(v) for k, v in files.items()}})
        with writing_to(self.folder, "--out"):
            for name, content in {**files, RECORD: record.model_dump_json().encode()}.items():
                write_atomically(self.folder / name, content)
            for leftover in {FAILURE, GRADIENTS, MODELS} - files.keys():
                (self.folder / leftover).unlink(missing_ok=True)
        return record

    def save_failure(self, failure: FailureRecord) -> None:
        with writing_to(self.folder, "--out"):
            write_atomically(self.folder / FAILURE, failure.model_dump_json().encode())


def pack_predictions(predictions: Predictions) -> bytes:
    arrays = {f"{split}/labels": labels for split, labels in predictions.labels.items()}
    arrays |= {f"{split}/member_labels": m for split, m in predictions.member_labels.items()}
    small = {name: array.astype(np.min_scalar_type(array.max())) for name, array in arrays.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **small)
    return buffer.getvalue()


def unpack_predictions(content: bytes) -> Predictions:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        splits = dict.fromkeys(name.rpartition("/")[0] for name in arrays.files)
        return Predictions(
            {split: arrays[f"{split}/labels"].astype(np.int64) for split in splits},
            {split: arrays[f"{split}/member_labels"].astype(np.int64) for split in splits},
        )


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
