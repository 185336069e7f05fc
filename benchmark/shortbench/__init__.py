"""A pluggable benchmark suite for shortcut learning.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Imported on first use, so that `shortbench --help` does not wait for torch.
_HOMES = {
    "Audit": "audits.findings",
    "Batch": "methods.batches",
    "Choice": "schemas.space",
    "Dataset": "datasets.dataset",
    "DatasetSpec": "schemas.spec",
    "DefaultsTo": "methods.method",
    "Images": "sources.images",
    "LogUniform": "schemas.space",
    "Members": "models.members",
    "Method": "methods.method",
    "Metric": "schemas.spec",
    "Model": "models.architectures",
    "Parameters": "schemas.spec",
    "Predictor": "methods.predictor",
    "Recipe": "schemas.recipe",
    "Result": "results.result",
    "Run": "runs.stored",
    "Selection": "schemas.spec",
    "ShortbenchError": "support.errors",
    "Source": "schemas.spec",
    "Split": "datasets.split",
    "Suite": "schemas.suite",
    "SuiteResult": "leaderboards.suite_result",
    "Task": "methods.task",
    "Uniform": "schemas.space",
    "audit": "audits.audit",
    "benchmark": "suites.benchmark",
    "evaluate": "results.evaluate",
    "get_dataset": "datasets.registry",
    "input_gradient": "models.gradients",
    "load_results": "results.frame",
    "load_run": "runs.stored",
    "predict": "methods.prediction",
    "register_dataset": "datasets.registry",
    "register_method": "methods.registry",
    "register_suite": "datasets.suites",
    "score": "exchange.scores",
    "train": "training.loop",
}

if TYPE_CHECKING:
    from shortbench.audits.audit import audit as audit
    from shortbench.audits.findings import Audit as Audit
    from shortbench.datasets.dataset import Dataset as Dataset
    from shortbench.datasets.registry import get_dataset as get_dataset
    from shortbench.datasets.registry import register_dataset as register_dataset
    from shortbench.datasets.split import Split as Split
    from shortbench.datasets.suites import register_suite as register_suite
    from shortbench.exchange.scores import score as score
    from shortbench.leaderboards.suite_result import SuiteResult as SuiteResult
    from shortbench.methods.batches import Batch as Batch
    from shortbench.methods.method import DefaultsTo as DefaultsTo
    from shortbench.methods.method import Method as Method
    from shortbench.methods.prediction import predict as predict
    from shortbench.methods.predictor import Predictor as Predictor
    from shortbench.methods.registry import register_method as register_method
    from shortbench.methods.task import Task as Task
    from shortbench.models.architectures import Model as Model
    from shortbench.models.gradients import input_gradient as input_gradient
    from shortbench.models.members import Members as Members
    from shortbench.results.evaluate import evaluate as evaluate
    from shortbench.results.frame import load_results as load_results
    from shortbench.results.result import Result as Result
    from shortbench.runs.stored import Run as Run
    from shortbench.runs.stored import load_run as load_run
    from shortbench.schemas.recipe import Recipe as Recipe
    from shortbench.schemas.space import Choice as Choice
    from shortbench.schemas.space import LogUniform as LogUniform
    from shortbench.schemas.space import Uniform as Uniform
    from shortbench.schemas.spec import DatasetSpec as DatasetSpec
    from shortbench.schemas.spec import Metric as Metric
    from shortbench.schemas.spec import Parameters as Parameters
    from shortbench.schemas.spec import Selection as Selection
    from shortbench.schemas.spec import Source as Source
    from shortbench.schemas.suite import Suite as Suite
    from shortbench.sources.images import Images as Images
    from shortbench.suites.benchmark import benchmark as benchmark
    from shortbench.support.errors import ShortbenchError as ShortbenchError
    from shortbench.training.loop import train as train
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'shortbench' has no attribute {name!r}")
        return getattr(import_module(f"shortbench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
