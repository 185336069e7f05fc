"""Suites by name, and the one that ships."""

import inspect
from types import SimpleNamespace

from shortbench.datasets.registry import find_dataset, is_registered
from shortbench.schemas.spec import DatasetSpec
from shortbench.schemas.suite import Suite
from shortbench.support.errors import UsageError
from shortbench.support.plugins import Registry

SUITES = Registry[Suite]("suite", "shortbench.suites")


def register_suite(suite: Suite) -> Suite:
    """Gives `suite` its name. A package's entry point names the module that calls this."""
    caller = inspect.stack(0)[1].frame.f_globals["__name__"]
    origin = SimpleNamespace(__module__=caller, __qualname__=suite.name)
    SUITES.add(suite.name, suite, origin, suite.version)
    return suite


def find_suite(reference: str) -> Suite:
    return SUITES.find(reference)


def tasks_of(suite: Suite) -> list[DatasetSpec]:
    if is_registered(suite.name):
        raise UsageError(
            f"The suite {suite.name} has a dataset's name, and so its page. Rename it."
        )
    specs = [find_dataset(task).spec for task in suite.tasks]
    if len({spec.data_seeds if spec.data_seeds > 1 else spec.train_seeds for spec in specs}) > 1:
        raise UsageError(f"The tasks of {suite.id} must all ask for the same number of seeds.")
    if not all(spec.metric(spec.ranking_metric).higher_is_better for spec in specs):
        raise UsageError(f"The tasks of {suite.id} must all rank the highest score first.")
    return specs


register_suite(
    Suite(
        name="core",
        version=1,
        description="Five unlike shortcuts, from digits to photographs",
        tasks=(
            "mnist_cifar_small@2",
            "mnist_cifar_partial@2",
            "collages_2block@2",
            "colored_mnist@2",
            "waterbirds@2",
        ),
    )
)
