"""Finished runs on disk: `<store>/<dataset>/<method>/<key>/`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import AcquireReturnProxy

from shortbench.runs.key import key_of
from shortbench.runs.records import FailureRecord, Request, RunRecord, Setup
from shortbench.scoring.metrics import Predictions
from shortbench.support.arrays import pack_integers, unpack_integers
from shortbench.support.console import warn
from shortbench.support.errors import UsageError
from shortbench.support.files import slug, write_atomically, writing_to
from shortbench.support.formats import NewerFormatError, S, read_record, to_json
from shortbench.support.locks import locked

RECORD = "record.json"
FAILURE = "failure.json"
REQUEST = "request.json"
PREDICTIONS = "predictions.npz"
GRADIENTS = "gradients.safetensors"
MODELS = "models.safetensors"


def method_folder(store: Path, dataset_id: str, method: str) -> Path:
    """Several names can share one, so what lies in it says whose it is."""
    return store / slug(dataset_id) / slug(method)


def is_run_folder(path: Path) -> bool:
    return path.name == RECORD or (path / RECORD).is_file() or (path / FAILURE).is_file()


@dataclass(frozen=True)
class Slot:
    """The folder of one run."""

    folder: Path

    @classmethod
    def of(cls, store: Path, setup: Setup) -> "Slot":
        return cls(method_folder(store, setup.dataset.id, setup.method.name) / key_of(setup))

    def locked(self, *, wait: bool) -> AcquireReturnProxy:
        """The lock is held while a run trains, so that no other process repeats it."""
        with writing_to(self.folder, "--out"):
            return locked(self.folder / ".lock", wait=wait)

    def load(self) -> RunRecord | None:
        """The record, if it and the files that it lists are whole."""
        if not (self.folder / RECORD).is_file():
            return None
        try:
            record = read_record(RunRecord, self.folder / RECORD)
            whole = all(_sha(self.read(name)) == sha for name, sha in record.files.items())
        except NewerFormatError:
            raise
        except (OSError, UsageError):
            whole = False
        if not whole:
            warn(f"The stored run in {self.folder} is damaged, and counts as missing.")
        return record if whole else None

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def save(self, record: RunRecord, files: Mapping[str, bytes]) -> RunRecord:
        """The record goes last: a run exists once it is there."""
        record = record.model_copy(update={"files": {k: _sha(v) for k, v in files.items()}})
        with writing_to(self.folder, "--out"):
            for name, content in {**files, RECORD: to_json(record)}.items():
                write_atomically(self.folder / name, content)
            for leftover in {FAILURE, GRADIENTS, MODELS} - files.keys():
                (self.folder / leftover).unlink(missing_ok=True)
        return record

    def save_request(self, request: Request) -> None:
        with writing_to(self.folder, "--out"):
            write_atomically(self.folder / REQUEST, to_json(request), durable=False)

    def last_request(self) -> Request | None:
        return self._if_whole(Request, REQUEST)

    def last_failure(self) -> FailureRecord | None:
        return self._if_whole(FailureRecord, FAILURE)

    def _if_whole(self, cls: type[S], name: str) -> S | None:
        if not (self.folder / name).is_file():
            return None
        try:
            return read_record(cls, self.folder / name)
        except UsageError as error:
            warn(str(error))
            return None

    def save_failure(self, failure: FailureRecord) -> None:
        with writing_to(self.folder, "--out"):
            write_atomically(self.folder / FAILURE, to_json(failure))


def pack_predictions(predictions: Predictions) -> bytes:
    arrays = {f"{split}/labels": labels for split, labels in predictions.labels.items()}
    arrays |= {f"{split}/member_labels": m for split, m in predictions.member_labels.items()}
    return pack_integers(arrays)


def unpack_predictions(content: bytes) -> Predictions:
    arrays = unpack_integers(content, most_bytes=None)  # its checksum vouches for it
    splits = dict.fromkeys(name.rpartition("/")[0] for name in arrays)
    return Predictions(
        {split: arrays[f"{split}/labels"] for split in splits},
        {split: arrays[f"{split}/member_labels"] for split in splits},
    )


def _sha(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
