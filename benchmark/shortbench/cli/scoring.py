"""Commands about a model that was trained elsewhere."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shortbench.cli import options as o
from shortbench.cli.data import built_from


def score(
    predictions: Annotated[
        Path, Argument(help="CSV with id (or file_name) and prediction, or NPY; to 100 MB.")
    ],
    dataset: o.DatasetOption,
    settings: o.Settings = None,
    data_seed: o.DataSeed = None,
    sources: o.Sources = None,
    json: o.Json = False,
) -> None:
    """Score predictions that were made elsewhere."""
    from shortbench.audits.prediction_files import check_file, read_predictions
    from shortbench.audits.scores import score_predictions

    check_file(predictions)
    built = built_from(dataset, settings, data_seed, sources)
    scores = score_predictions(built, read_predictions(predictions, built))
    print(scores.model_dump_json(indent=2) if json else scores.table(built.spec))


def audit(
    model: Annotated[
        str,
        Argument(
            metavar="FILE.py[:NAME]|PREDICTIONS",
            help="A Python file that builds `model`, and may have a `transform`; or predictions, "
            "as for `score`.",
        ),
    ],
    dataset: o.DatasetOption,
    settings: o.Settings = None,
    data_seed: o.DataSeed = None,
    splits: Annotated[
        list[str] | None, Option("--split", metavar="NAME", help="In place of the test splits.")
    ] = None,
    shortcut: Annotated[
        str | None, Option("--shortcut", metavar="COLUMN", help="The metadata column that has it.")
    ] = None,
    sources: o.Sources = None,
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="A .png or .pdf of the worst group's errors.")
    ] = Path("audit.png"),
    json: o.Json = False,
) -> None:
    """Say whether a trained model relies on a dataset's shortcut."""
    from shortbench.audits.audit import audit
    from shortbench.audits.prediction_files import check_file, read_predictions
    from shortbench.support.console import note
    from shortbench.support.errors import UsageError
    from shortbench.support.loading import model_in, python_file, run_file
    from shortbench.support.pictures import check_picture_path, save_picture

    check_picture_path(out)
    if Path(model).suffix in (".pt", ".pth", ".ckpt", ".safetensors"):
        raise UsageError(
            f"{model} has only weights. Give a Python file that builds `model` and loads them."
        )
    subject: Any
    if file := python_file(model):
        module = run_file(file)
        subject = model_in(module, model, "model")
        transform = getattr(module, "transform", None)
        built = built_from(dataset, settings, data_seed, sources)
    else:
        check_file(Path(model))
        built, transform = built_from(dataset, settings, data_seed, sources), None
        subject = read_predictions(Path(model), built)
    found = audit(subject, built, splits=splits or (), transform=transform, shortcut=shortcut)
    print(found.model_dump_json(indent=2) if json else found)
    if built.spec.inputs == "images":
        save_picture(found.picture(), out)
        note(f"The worst group's errors are in {out}")
