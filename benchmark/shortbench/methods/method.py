"""The base class of methods."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from pydantic import ConfigDict

from shortbench.methods import code
from shortbench.schemas.base import Record
from shortbench.schemas.track import TunedOn, Use, tuning_level
from shortbench.support.errors import UsageError, unknown

if TYPE_CHECKING:
    from shortbench.methods.predictor import Predictor
    from shortbench.methods.task import Task


class Method(Record, ABC):
    """A way to get from a task to a predictor. Its fields are its hyperparameters.

    `uses` declares the side information that it needs: any of "groups", "ood_validation" and
    "unlabeled_ood". Make it a property where it depends on a hyperparameter.

    With `needs_pixels` it is refused, before anything is computed, where a frozen backbone's
    features would take the place of the images.

    `tuned_on` declares, by dataset name, what the defaults were chosen on: "validation",
    "ood_validation" or "test".
    """

    model_config = ConfigDict(validate_default=True)

    uses: ClassVar[Collection[str]] = frozenset()
    needs_pixels: ClassVar[bool] = False
    tuned_on: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def fit(self, task: "Task") -> "Predictor":
        """Trains on `task`."""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        code.remember(cls)


def declared_uses(method: Method) -> tuple[Use, ...]:
    uses = {method.uses} if isinstance(method.uses, str) else method.uses
    if not isinstance(uses, Collection):
        raise UsageError(
            f'{type(method).__name__}.uses must be a set such as {{"groups"}}, or a @property '
            "that returns one."
        )
    for use in set(uses) - set(get_args(Use)):
        raise unknown("entry in `uses`", str(use), get_args(Use))
    return tuple(use for use in get_args(Use) if use in uses)


def declared_tuning(method: Method, dataset: str) -> TunedOn:
    if not isinstance(method.tuned_on, Mapping):
        raise UsageError(
            f'{type(method).__name__}.tuned_on must be like {{"{dataset}": "validation"}}.'
        )
    return tuning_level(method.tuned_on.get(dataset, "nothing"))
