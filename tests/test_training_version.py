"""Stored runs are reused until the training version rises, so no edit may slip past it."""

import json
from pathlib import Path

import shortbench
from shortbench.hashing.syntax import syntax_of
from shortbench.runs.key import TRAINING_VERSION

PINS = Path(__file__).with_name("training_sources.json")
PACKAGE = Path(shortbench.__file__).parent
REACHED = [
    *(f"{name}/**/*.py" for name in ("training", "methods", "datasets", "scoring", "models")),
    *("runs/fit.py", "runs/isolation.py", "sources/decoding.py", "sources/images.py"),
    *("schemas/recipe.py", "schemas/protocol.py"),
]
QUESTION = """These files say something new: {}.
If that can change any run's numbers, even by rounding, raise TRAINING_VERSION in runs/key.py.
Either way, pin them again: python tests/test_training_version.py"""


def present():
    files = sorted(file for pattern in REACHED for file in PACKAGE.glob(pattern))
    digests = {file.relative_to(PACKAGE).as_posix(): syntax_of(file).digest[:16] for file in files}
    return {"TRAINING_VERSION": TRAINING_VERSION, **digests}


def test_the_code_that_training_reaches_is_that_of_the_training_version():
    changed = {name for name, _ in present().items() ^ json.loads(PINS.read_text()).items()}
    assert not changed, QUESTION.format(", ".join(sorted(changed)))


if __name__ == "__main__":
    PINS.write_text(json.dumps(present(), indent=1) + "\n")
