"""Scoring predictions that were made elsewhere."""

from typing import Literal

from shortbench.datasets.dataset import Dataset, info_of, truth_of
from shortbench.results.series import sampling_text
from shortbench.results.tables import Table, as_text
from shortbench.schemas.base import Record
from shortbench.schemas.run import DatasetInfo, Sample
from shortbench.schemas.spec import DatasetSpec
from shortbench.scoring.ensembles import Ensemble, Probabilities, score_ensemble
from shortbench.scoring.metrics import samples_of


class Scores(Record):
    format_version: Literal[1] = 1
    dataset: DatasetInfo
    data_seed: int
    fingerprint: str
    members: int
    metrics: dict[str, float]
    samples: dict[str, Sample]

    def table(self, spec: DatasetSpec) -> str:
        rows = [
            [
                metric.description,
                metric.name,
                f"{100 * self.metrics[metric.name]:.1f}",
                self._error(metric.name),
            ]
            for metric in spec.metrics
            if metric.name in self.metrics and (self.members > 1 or not metric.of_members)
        ]
        mark = "" if self.dataset.canonical else ", non-canonical"
        table = as_text(
            Table(["", "Metric", "Percent", "Sampling error" if self.samples else ""], rows, left=2)
        )
        data = f"data seed {self.data_seed} (fingerprint {self.fingerprint[:12]}{mark})"
        return f"{spec.id}, {data}\n\n{table}"

    def _error(self, name: str) -> str:
        return sampling_text(self.samples[name], self.metrics[name]) if name in self.samples else ""


def score_predictions(dataset: Dataset, probabilities: Probabilities) -> Scores:
    metrics = [m for m in dataset.spec.metrics if probabilities.keys() >= set(m.splits)]
    ensemble = Ensemble(probabilities)
    return Scores(
        members=ensemble.size,
        dataset=info_of(dataset),
        data_seed=dataset.seed,
        fingerprint=dataset.fingerprint,
        samples=samples_of(dataset.spec, truth_of(dataset)),
        metrics=score_ensemble(dataset.spec, metrics, truth_of(dataset), ensemble),
    )
