"""What a method can do to inputs that are tokens, between which there is nothing."""

from collections.abc import Callable

from torch import Tensor

import shortbench as sb


def where_to_mix(model: sb.Model, x: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Returns the values to blend, and the rest of the model. For tokens they are the features."""
    return (x, model) if x.is_floating_point() else (model.features(x), model.head)


def refuse_tokens(task: sb.Task, method: str) -> None:
    if not task.train.inputs(slice(1)).is_floating_point():
        raise sb.ShortbenchError(
            f"{method} needs pixels or features, and a fine-tuned encoder gets tokens."
        )
