"""The recipes and metrics that datasets of photographs have in common."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from shortbench.data.spec import Metric
from shortbench.models.recipe import Recipe


def recipes(backbone: str, epochs: int) -> dict[str, Any]:
    """A spec's two recipes, after Teney et al. (2022), appendix E."""
    frozen = Recipe(
        model="mlp",
        width=512,
        backbone=backbone,
        loss="cross_entropy",
        optimizer="adam",
        learning_rate=0.001,
        epochs=epochs,
    )
    finetuning = frozen.replace(
        finetune=True,
        learning_rate=4e-5,
        batch_size=32,
        epochs=20,
        augment=True,
        keep_best_epoch=True,
    )
    return {"recipe": frozen, "finetuning": finetuning}


def group_metrics(
    split: str, names: Sequence[str], groups: Iterable[int], *, headline: bool
) -> list[Metric]:
    """The accuracy on each of `groups`, under its name where that makes a metric's."""
    words = [re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") for name in names]
    taken = {"", "test", "val", "ood_val", "mean", "worst_group"}
    if len(set(words) - taken) < len(words):
        words = [f"group_{number}" for number in range(len(names))]
    return [
        Metric(
            name=f"{words[group]}_accuracy",
            description=f"Accuracy on {names[group]}",
            splits=(split,),
            groups=(group,),
            headline=headline,
        )
        for group in groups
    ]
