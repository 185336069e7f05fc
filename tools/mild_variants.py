"""Prints how sharply the core suite places small changes to ERM, for docs/benchmark.md.

    python tools/mild_variants.py

Each runs with the recipe's defaults, against the committed blind ERM.
"""

import os

import torch.nn.functional as F

import shortbench as sb
from shortbench.reports.tables import Table, as_markdown
from shortbench.scoring.intervals import difference, estimate

TRIAL, WORLD = "digits_photos@2", "mnist_cifar_small@2"


class Mild(sb.Method):
    penalty: float = 0
    smoothing: float = 0
    decay: float = 0
    rate: float = 1

    def fit(self, task):
        def objective(model, batch):
            outputs = model(batch.x)
            loss = F.cross_entropy(outputs, batch.y, label_smoothing=self.smoothing)
            return loss + self.penalty * outputs.square().mean()

        task = task.with_recipe(
            learning_rate=self.rate * task.recipe.learning_rate,
            weight_decay=self.decay + task.recipe.weight_decay,
        )
        model = task.new_model()
        sb.train(model, task, objective=objective)
        return sb.Predictor(model)


VARIANTS = {
    "A penalty of 0.001 on the logits": Mild(penalty=0.001),
    "Label smoothing of 0.01": Mild(smoothing=0.01),
    "0.0001 more weight decay": Mild(decay=1e-4),
    "A rate that is a fifth higher": Mild(rate=1.2),
}


def on_the_trial(method) -> dict:
    result = sb.evaluate(method, TRIAL, data_seeds=10, jobs=os.cpu_count())
    return {(run.data_seed, 0): run.metrics[result.spec.ranking_metric] for run in result.runs}


def main() -> None:
    erm, rows = on_the_trial("erm"), []
    for name, method in VARIANTS.items():
        result = sb.benchmark(method, tier="blind", jobs=os.cpu_count())
        trial = estimate(difference(on_the_trial(method), erm))
        gaps = (trial, result.tasks[WORLD].against_erm, result.against_erm)
        rows.append([name, *(gap.signed() for gap in gaps)])
    print(as_markdown(Table(["Against ERM", TRIAL, WORLD, "The suite"], rows)))


if __name__ == "__main__":
    main()
