"""Scoring predictions that were made elsewhere."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from shortbench.audits.arrays import read_split
from shortbench.data.dataset import Dataset, info_of, truth_of
from shortbench.data.spec import DatasetInfo, DatasetSpec, Metric, accuracy
from shortbench.reports.tables import Table, as_text
from shortbench.results.rows import sampling_text
from shortbench.scoring.ensembles import Ensemble, Probabilities, score_ensemble
from shortbench.scoring.metrics import Sample, samples_of, score_labels
from shortbench.support.errors import UsageError
from shortbench.support.records import Record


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


def score(data: Dataset, predictions: Mapping[str, Any]) -> dict[str, float]:
    """Returns every metric that predictions for some of a dataset's splits decide, as a fraction.

    Args:
        data: From `sb.get_dataset`.
        predictions: By split, in the order of its rows: class numbers or names [N], probabilities
            or logits [N, classes], or the probabilities of an ensemble [members, N, classes], as
            tensors, arrays or lists. For your own images, a dict by file name works too.
    """
    if not isinstance(data, Dataset):
        raise UsageError(f"sb.score takes what sb.get_dataset gives, not a {type(data).__name__}.")
    if not isinstance(predictions, Mapping) or not predictions:
        example = data.spec.splits_for("test")[0]
        raise UsageError(f'Give the predictions by split, as in {{"{example}": predictions}}.')
    probabilities = {name: read_split(data, name, given) for name, given in predictions.items()}
    if len({len(members) for members in probabilities.values()}) > 1:
        raise UsageError("The predictions need the same number of members in every split.")
    spec, truth, ensemble = data.spec, truth_of(data), Ensemble(probabilities)
    metrics = _decided([accuracy("train", "Training accuracy"), *spec.metrics], probabilities)
    if ensemble.size > 1:
        return score_ensemble(spec, metrics, truth, ensemble)
    return score_labels(metrics, truth, ensemble.predictions().labels)


def _decided(metrics: Iterable[Metric], probabilities: Probabilities) -> list[Metric]:
    return [metric for metric in metrics if probabilities.keys() >= set(metric.splits)]


def score_predictions(dataset: Dataset, probabilities: Probabilities) -> Scores:
    metrics = _decided(dataset.spec.metrics, probabilities)
    ensemble = Ensemble(probabilities)
    return Scores(
        members=ensemble.size,
        dataset=info_of(dataset),
        data_seed=dataset.seed,
        fingerprint=dataset.fingerprint,
        samples=samples_of(dataset.spec, truth_of(dataset)),
        metrics=score_ensemble(dataset.spec, metrics, truth_of(dataset), ensemble),
    )
