"""Options that several commands share, and the runner that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from shortbench.support.errors import UsageError, unknown

if TYPE_CHECKING:
    from shortbench.results.entry import Credit
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner

MethodOption = Annotated[
    str,
    Option(
        "--method",
        metavar="NAME|FILE.py",
        help="A registered method or a file. Add a variant as in deep_ensemble:members=4",
    ),
]
DatasetOption = Annotated[
    str,
    Option(
        "--dataset",
        metavar="NAME[@V]",
        help="A dataset, the TOML file of your own images, or an export (a folder, or hf://owner/name).",
    ),
]
DatasetArgument = Annotated[
    str, Argument(metavar="DATASET", help="A name, name@version, or a TOML file.")
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting that `info` lists, such as dataset.backgrounds_per_class=16.",
    ),
]
DataSeed = Annotated[
    int | None, Option("--data-seed", min=0, help="The seed to build the data from; 0 if left out.")
]
DataSeeds = Annotated[int, Option("--data-seeds", min=1, help="How many datasets to build.")]
TrainSeeds = Annotated[int, Option("--train-seeds", min=1, help="How many runs on each dataset.")]
FullDataSeeds = Annotated[
    int | None,
    Option("--data-seeds", min=1, help="In place of the number that the dataset asks for."),
]
FullTrainSeeds = Annotated[
    int | None,
    Option("--train-seeds", min=1, help="In place of the number that the dataset asks for."),
]
Select = Annotated[
    str | None,
    Option(
        "--select",
        metavar="ood_validation",
        help="Also score the member that is best on shifted validation data.",
    ),
]
Device = Annotated[str, Option("--device", help="auto, cpu, mps, cuda or cuda:N.")]
Jobs = Annotated[
    int | None, Option("--jobs", min=1, help="Run in this many processes, of one thread each.")
]
Sources = Annotated[
    Path | None,
    Option(
        "--sources",
        metavar="DIR",
        help="Local copies to use in place of the Hub (or set SHORTBENCH_SOURCES).",
    ),
]
Store = Annotated[Path, Option("--out", metavar="DIR", help="The store of runs.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Leaderboards = Annotated[
    Path, Option("--leaderboards", metavar="DIR", help="The folder of submissions and pages.")
]
ExecutorName = Annotated[str, Option("--executor", metavar="local|slurm", help="Where to run.")]
SlurmOptions = Annotated[
    list[str] | None,
    Option("--slurm", metavar="KEY=VALUE", help="An option of sbatch, such as partition=gpu."),
]
AllJobs = Annotated[
    int | None, Option("--jobs", min=1, help="Runs at once; one for each core or GPU if left out.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Check everything; say what is left, and for how long.")
]
TunedOn = Annotated[
    str | None,
    Option(
        "--tuned-on",
        metavar="DATA",
        help="What you chose hyperparameters on by hand, defaults included: "
        "nothing, validation, ood_validation or test.",
    ),
]
Authors = Annotated[str, Option("--authors", help="Shown beside the entry.")]
Url = Annotated[str | None, Option("--url", help="Of a paper or a repository.")]
Force = Annotated[bool, Option("--force", help="Train even what is stored.")]


def parsed(settings: list[str] | None) -> dict[str, Any]:
    from shortbench.support.settings import parse_settings

    return parse_settings(settings or [])


def credit(authors: str, url: str | None) -> "Credit":
    from shortbench.results.entry import Credit
    from shortbench.support.settings import validated

    return validated(Credit, {"authors": authors, "url": url}, "submission")


def runner(
    executor: str,
    slurm: list[str] | None,
    device: str,
    jobs: int | Literal["auto"] | None,
    sources: Path | None,
    store: Path,
    force: bool,
    study_options: dict[str, Any] | None = None,
) -> tuple["Runner", "Planner"]:
    """Takes the flags of every command that trains, in the order in which they stand there."""
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Executor, Runner
    from shortbench.runs.slurm import Slurm
    from shortbench.runs.workers import Local

    chosen: Executor = Local(jobs)
    if executor == "slurm":
        given = (study_options or {}) | {key: str(value) for key, value in parsed(slurm).items()}
        named = {key.lstrip("-").replace("-", "_"): value for key, value in given.items()}
        chosen = Slurm(named, store / "slurm", None if jobs == "auto" else jobs)
    elif executor != "local":
        raise unknown("executor", executor, ["local", "slurm"])
    elif slurm:
        raise UsageError("--slurm needs --executor slurm.")
    return Runner(store, chosen, force), Planner(chosen.device(device), sources)
