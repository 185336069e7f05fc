"""The flags that every command that trains has, and the runner that they describe."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from shortbench.cli import options as o
from shortbench.support.defaults import DEFAULT_STORE
from shortbench.support.errors import UsageError, unknown
from shortbench.support.machine import importing_libraries

if TYPE_CHECKING:
    from shortbench.runs.plan import Planner
    from shortbench.runs.runner import Runner

_JOBS = "Run in this many processes, of one thread each. benchmark and sweep default to all cores."


@dataclass(frozen=True)
class Training:
    executor: Annotated[str, Option(metavar="local|slurm", help="Where to run.")] = "local"
    slurm: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="An option of sbatch, such as partition=gpu."),
    ] = None
    device: Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")] = "auto"
    jobs: Annotated[int | None, Option(min=1, help=_JOBS)] = None
    sources: o.Sources = None
    out: o.Store = DEFAULT_STORE
    force: Annotated[bool, Option("--force", help="Train again, even if the runs are stored.")] = (
        False
    )

    def start(
        self, usual_jobs: Literal["auto"] | None = None, study_options: Mapping[str, Any] = {}
    ) -> tuple["Runner", "Planner"]:
        from shortbench.runs.plan import Planner
        from shortbench.runs.runner import Executor, Runner
        from shortbench.runs.slurm import Slurm
        from shortbench.runs.workers import Local

        executor: Executor = Local(self.jobs or usual_jobs)
        if self.executor == "slurm":
            given = {**study_options, **{k: str(v) for k, v in o.parsed(self.slurm).items()}}
            named = {key.lstrip("-").replace("-", "_"): value for key, value in given.items()}
            executor = Slurm(named, self.out / "slurm", self.jobs)
        elif self.executor != "local":
            raise unknown("executor", self.executor, ["local", "slurm"])
        elif self.slurm:
            raise UsageError("--slurm needs --executor slurm.")
        planner = Planner(executor.device(self.device), self.sources, self.out)
        return Runner(self.out, executor, self.force), planner


def trains(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `Training`, and passes them as its first argument."""

    @wraps(command)
    def with_flags(**flags: Any) -> None:
        with importing_libraries():
            import_module("shortbench.protocol.benchmark")
        command(Training(**{flag.name: flags.pop(flag.name) for flag in fields(Training)}), **flags)

    _, *others = inspect.signature(command).parameters.values()
    parameters = [*others, *inspect.signature(Training).parameters.values()]
    with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
