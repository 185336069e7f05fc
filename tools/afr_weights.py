"""What limits AFR on Waterbirds' frozen features: its defaults under three sets of weights.

python tools/afr_weights.py
"""

import tempfile
from unittest.mock import patch

import torch

import shortbench as sb
from shortbench_baselines import afr


def by_count(logits, y, gamma, _):
    return (-gamma * logits.softmax(-1)[range(len(y)), y]).exp() / y.bincount()[y]


WEIGHTS = {
    "AFR's, with each class divided by its count": by_count,
    "AFR's, with classes of equal weight": lambda *given, ours=afr.example_weights: ours(
        *given[:3]
    ),
    "Equal for the true groups": lambda logits, y, gamma, group: 1 / group.bincount()[group],
}


class Reweighted(afr.AFR):
    uses = {"groups", "ood_validation"}

    weights: str

    def fit(self, task):
        rows = torch.randperm(len(task.train))
        count = int(self.held_out * len(rows))
        model, rest = task.new_model(), task.train.subset(rows[:count])
        sb.train(model, task, data=task.train.subset(rows[count:]))
        logits = sb.predict(model, rest)
        weights = WEIGHTS[self.weights](logits, rest.labels, self.gamma, rest.metadata["group"])
        with patch.object(afr, "example_weights", return_value=weights / weights.sum()):
            self.refit(model.head, sb.predict(model.features, rest), rest.labels)
        return sb.Predictor([model])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        for name in WEIGHTS:
            result = sb.evaluate(
                Reweighted(weights=name), "waterbirds@2", train_seeds=10, out=store
            )
            print(f"{name}: {result.summary['ood_val_worst_group_accuracy']}")
