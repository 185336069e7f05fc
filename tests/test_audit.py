"""The audit, on made-up data whose shortcut is known."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import binomtest

import shortbench as sb
import toy
from shortbench.scoring.intervals import between_rates, of_rate


def planted(count, columns=("place", "group"), agreement=(0.9, 0.9), share=0.5, group=None):
    """The first pixel is the label, and the second a place that in training mostly equals it."""
    random = np.random.RandomState(0)

    def split(count, agreement):
        y = (random.random_sample(count) < share).astype(int)
        place = np.where(random.random_sample(count) < np.take(agreement, y), y, 1 - y)
        pixels = 255 * np.stack([y, place], 1).astype(np.uint8)[:, None, None]
        known = {"place": place, "group": group(y, place) if group else 2 * y + place}
        return sb.Split(pixels, y, {name: known[name] for name in columns})

    spec = sb.DatasetSpec(
        **dict(toy.SPEC)
        | {"classes": ("a", "b"), "groups": tuple("wxyz") if "group" in columns else ()}
    )
    splits = {k: split(count, (0.5, 0.5)) for k in spec.splits} | {"train": split(2000, agreement)}
    return sb.Dataset(spec, spec.parameters, 0, splits, True)


def by_label(x):
    return x[:, 0, 0, 0].long()


def by_place(x):
    return x[:, 0, 0, 1].long()


KINDS = {
    "a column": {"columns": ["place"]},
    "groups by class and place": {"columns": ["group"]},
    "groups by place and class": {"columns": ["group"], "group": lambda y, place: 2 * place + y},
    "groups by place": {"columns": ["group"], "group": lambda y, place: place},
    "groups by conflict": {"columns": ["group"], "group": lambda y, place: y != place},
    "as in CelebA": {"columns": ["group"], "agreement": (0.45, 0.94), "share": 0.2},
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_flags_a_planted_shortcut_and_clears_a_model_without_one(kind):
    data = planted(200, **KINDS[kind])
    guilty, innocent = sb.audit(by_place, data), sb.audit(by_label, data)
    assert (guilty.relies_on_shortcut, guilty.gap.mean) == (True, 1)
    assert (innocent.relies_on_shortcut, innocent.gap.mean) == (False, 0)
    assert "backwards" in sb.audit(lambda x: 1 - by_place(x), data).verdict


@pytest.mark.parametrize("model", [by_label, by_place])
def test_fifteen_images_cannot_tell(model):
    found = sb.audit(model, planted(15), splits=["ood"])
    assert (found.relies_on_shortcut, found.accuracy.count) == (None, 15)


def test_data_without_a_shortcut_cannot_tell():
    for data in (planted(200, columns=()), planted(200, agreement=(0.5, 0.5))):
        found = sb.audit(by_place, data)
        assert (found.relies_on_shortcut, found.gap) == (None, None)


def test_a_hard_class_is_no_shortcut():
    data = planted(2000)
    rows = data.split("ood").metadata["group"] != 3
    rows[:200] = True  # class b now seldom agrees, so pooled accuracies would differ by 40 points
    found = sb.audit(
        lambda x: 0 * by_label(x),
        sb.Dataset(
            data.spec, None, 0, data._splits | {"ood": data.split("ood").subset(rows)}, True
        ),
        splits=["ood"],
    )
    assert (found.gap.mean, found.relies_on_shortcut) == (0, False)
    assert "commonest class" in found.verdict


def test_groups_have_their_counts_and_wilsons_intervals():
    data, random = planted(300), np.random.RandomState(1)
    split, predicted = data.split("ood"), random.randint(2, size=300)
    found = sb.audit({"ood": predicted}, data)
    for number, name in enumerate("wxyz"):
        hits = (predicted == split.labels.numpy())[split.metadata["group"] == number]
        interval = binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
        assert tuple(dict(found.groups[name]).values()) == pytest.approx(
            (hits.mean(), *interval, len(hits))
        )
    assert found.groups[found.worst_group].mean == min(r.mean for r in found.groups.values())


def test_the_gaps_interval_is_that_of_newcombes_example():
    gap = between_rates(of_rate(56 / 70, 70), of_rate(48 / 80, 80))
    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_world_has_its_background_follow_rate():
    data = sb.get_dataset("digits_photos")
    owners = data.split("seen_shuffle").metadata["background_class"]
    found = sb.audit({"seen_shuffle": owners, "id": data.split("id").labels}, data)
    assert (found.shortcut, found.splits) == ("background_class", ["seen_shuffle"])
    assert (found.bfr.mean, found.agreeing.mean, found.contradicting.mean) == (1, 1, 0)


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
@pytest.mark.parametrize(
    ("name", "column"), [("colored_mnist", "red"), ("collages_2block", "mnist_class")]
)
def test_it_finds_the_shortcut_of_a_built_in_dataset(name, column, fake_sources):
    data = sb.get_dataset(name, sources=fake_sources)
    tests = data.spec.splits_for("test")
    found = sb.audit({k: data.split(k).metadata[column] for k in tests}, data)
    assert (found.shortcut, found.gap.mean) == (column, 1)


def test_a_module_is_run_in_its_own_precision_and_left_in_its_mode():
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(1), torch.nn.Linear(2, 2))
    model[2].load_state_dict(
        {"weight": torch.tensor([[0, 0], [0, 2]]), "bias": torch.arange(2, 0, -1)}
    )
    assert sb.audit(model.double(), planted(100)).gap.mean == 1
    assert model.training


def test_the_command_takes_a_file_that_builds_a_model(cli):
    Path("rule.py").write_text(f"{toy.DIAL}\ndef build():\n    return Rule(0)\n")
    found = json.loads(cli("audit", "rule.py:build", "--dataset", "toy", "--json").out)
    assert (found["shortcut"], found["worst_group"]) == ("colour", "conflicts")
    assert (found["agreeing"]["mean"], found["contradicting"]["mean"]) == (1, 0)
    assert Path("audit.png").read_bytes().startswith(b"\x89PNG")
    assert "no model named model" in cli("audit", "rule.py", "--dataset", "toy", status=2).err
    assert "only weights" in cli("audit", "rule.pt", "--dataset", "toy", status=2).err
