"""The audit, on made-up data whose shortcut is known."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binomtest, multinomial

import shortbench as sb
import toy
from shortbench.audits.findings import paired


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
    data = planted(400, **KINDS[kind])
    guilty, innocent = sb.audit(by_place, data), sb.audit(by_label, data)
    assert (guilty.relies_on_shortcut, guilty.gap.mean) == (True, 1)
    assert (innocent.relies_on_shortcut, innocent.gap.mean) == (False, 0)
    assert sb.audit(lambda x: 1 - by_place(x), data, classes=["a", "b"]).relies_on_shortcut


@pytest.mark.parametrize("model", [by_label, by_place])
def test_fifteen_images_cannot_tell(model):
    found = sb.audit(model, planted(15), splits=["ood"])
    assert (found.relies_on_shortcut, found.accuracy.count) == (None, 15)


def test_data_without_attributes_cannot_tell():
    found = sb.audit(by_place, planted(200, columns=()))
    assert (found.relies_on_shortcut, found.gap, found.examples_needed) == (None, None, None)


def test_an_attribute_is_judged_even_if_training_does_not_tie_it_to_the_class():
    assert sb.audit(by_place, planted(200, agreement=(0.5, 0.5))).relies_on_shortcut


def audited(groups, names=("place",), trained=(), **options):
    """Audits predictions that are right on so many of so many test examples in each group."""
    rows = [(*key, n < right) for key, (right, count) in groups.items() for n in range(count)]
    seen = [(*key, 0) for key in (*groups, *groups, *sorted(trained) * 50)]
    labels, *columns, _ = zip(*rows, *seen, strict=True)
    split = ["test"] * len(rows) + ["val"] * len(groups) + ["train"] * (len(seen) - len(groups))
    attributes = dict(zip(names, columns, strict=True))
    data = sb.make_dataset(
        "mine", np.arange(len(split))[:, None], labels, attributes=attributes, split=split
    )
    other = dict(zip(data.spec.classes, np.roll(data.spec.classes, 1), strict=True))
    return sb.audit(
        {"test": [row[0] if row[-1] else other[row[0]] for row in rows]}, data, **options
    )


CELEBA = {
    ("dark", "f"): (938, 977),
    ("dark", "m"): (750, 754),
    ("blond", "f"): (213, 248),
    ("blond", "m"): (7, 18),
}


def test_a_small_group_that_fails_is_not_lost_among_large_ones():
    found = audited(CELEBA)
    assert (found.relies_on_shortcut, found.worst_group) == (True, "blond, m")
    assert (found.gaps[0].label, found.gaps[0].value) == ("blond", "m")
    assert "class blond, accuracy is 38.9% on the 18 examples with place = m" in found.verdict


def test_a_gaps_interval_joins_two_exact_ones_and_allows_for_the_other_gaps():
    gaps = audited(CELEBA).gaps
    men, women = (
        binomtest(*CELEBA["blond", sex]).proportion_ci(1 - 0.05 / len(gaps)) for sex in "mf"
    )
    gap = 213 / 248 - 7 / 18
    low = gap - np.hypot(213 / 248 - women.low, men.high - 7 / 18)
    high = gap + np.hypot(women.high - 213 / 248, 7 / 18 - men.low)
    assert tuple(dict(gaps[0].gap).values()) == pytest.approx((gap, low, high))


def test_each_attribute_has_its_own_answer():
    groups = {
        (y, road, sign): (150 * (y == sign), 150) for y in "ab" for road in "ab" for sign in "ab"
    }
    groups = {key: (150 - 50 * (not right), 150) for key, (right, _) in groups.items()}
    found = audited(groups, ("road", "sign"))
    assert (found.relies_on_shortcut, found.shortcut) == (True, "sign")
    assert not any(gap.is_shortcut for gap in found.gaps if gap.attribute == "road")
    assert audited(groups, ("road", "sign"), shortcut="road").gaps[0].gap.mean == 0
    with pytest.raises(sb.ShortbenchError, match="Did you mean 'sign'"):
        audited(groups, ("road", "sign"), shortcut="sing")


def test_a_combination_that_fails_is_found_where_each_attribute_is_clear():
    groups = {(y, road, sign): (2000, 2000) for y in "ab" for road in "xy" for sign in "uv"}
    found = audited(groups | {("a", "y", "v"): (70, 100)}, ("road", "sign"))
    assert {gap.is_shortcut for gap in found.gaps if "," not in gap.attribute} == {False}
    assert (found.relies_on_shortcut, found.gaps[0].value) == (True, "y, v")


UNLIKE = dict.fromkeys([("a", "x"), ("a", "y"), ("b", "y"), ("b", "z"), ("b", "w")], (100, 100))


@pytest.mark.parametrize(
    ("changes", "answer", "words"),
    [
        ({}, False, "No dependence on place"),
        (
            {("b", "z"): (50, 100)},
            True,
            "class b, accuracy is 50.0% on the 100 examples with place = z",
        ),
        ({("b", "z"): (0, 0)}, None, "class b, there are no test examples with place = z"),
        ({("c", "x"): (100, 100)}, None, "class c, there are only test examples with place = x"),
    ],
)
def test_classes_with_unlike_values(changes, answer, words):
    found = audited(UNLIKE | changes)
    assert (found.relies_on_shortcut, words in found.verdict) == (answer, True)


def test_over_a_thousand_groups_of_one_example_add_up_to_a_verdict():
    labels = np.tile(np.arange(501), 7)
    place = (labels + (np.arange(len(labels)) < 501)) % 2
    split = ["test"] * 1002 + ["val"] * 501 + ["train"] * 2004
    data = sb.make_dataset("many", labels[:, None], labels, attributes={"p": place}, split=split)
    found = sb.audit({"test": (labels + (place != labels % 2))[:1002] % 501}, data)
    assert (found.relies_on_shortcut, found.gap.mean) == (True, 1)
    assert "and 978 higher" in str(found)


def test_the_number_of_examples_that_it_asks_for_would_do():
    def with_groups_of(size):
        return audited({(y, place): (size * 9 // 10, size) for y in "ab" for place in "xy"})

    needed = with_groups_of(20).examples_needed
    assert with_groups_of(needed).relies_on_shortcut is False
    assert with_groups_of(needed // 20 * 10).examples_needed == needed


def test_simulated_models_are_neither_wrongly_accused_nor_wrongly_cleared():
    audits = runpy.run_path(str(Path(__file__).parents[1] / "tools/audit_errors.py"))["audits"]
    answers = ([x.relies_on_shortcut for x in audits(seed, "results")] for seed in range(8))
    innocent, guilty = zip(*answers, strict=True)
    assert True not in innocent
    assert False not in guilty
    assert True in guilty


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


def test_two_models_are_compared_example_by_example():
    data = planted(400)
    split = data.split("ood")
    labels, first_group = split.labels.numpy(), np.flatnonzero(split.metadata["group"] == 0)
    first, second = labels.copy(), labels.copy()
    first[first_group[:30]] = second[first_group[2:42]] = 1  # 12 wins and 2 losses
    mine, theirs = (sb.audit({"ood": predicted}, data) for predicted in (first, second))
    gains, count = mine.against(theirs), len(first_group)
    wins, losses = 13 / (count + 2), 3 / (count + 2)
    half = 1.96 * np.sqrt((wins + losses - (wins - losses) ** 2) / (count + 2))
    assert tuple(dict(gains.groups["w"]).values()) == pytest.approx(
        (10 / count, wins - losses - half, wins - losses + half, count)
    )
    assert (gains.groups["x"].mean, gains.accuracy.mean) == (0, 10 / 400)
    with pytest.raises(sb.ShortbenchError, match="same data and splits"):
        mine.against(sb.audit(by_label, data))


@pytest.mark.parametrize(("count", "win", "loss"), [(15, 0.1, 0.02), (40, 0.3, 0.2), (60, 0.02, 0)])
def test_the_paired_interval_covers(count, win, loss):
    covered = 0
    for wins, losses in np.ndindex(count + 1, count + 1):
        counts = [wins, losses, count - wins - losses]
        if (
            counts[2] >= 0
            and (chance := multinomial.pmf(counts, count, [win, loss, 1 - win - loss])) > 1e-5
        ):
            interval = paired(np.repeat([1, -1, 0], counts))
            covered += chance * (interval.low <= win - loss <= interval.high)
    assert covered > 0.94


def test_the_picture_has_each_groups_accuracy_and_interval():
    found = audited(CELEBA)
    axes, errors = found.picture().axes
    assert errors.texts[0].get_text().startswith("blond → dark  1.99e+03")
    drawn = [x for line in axes.lines for x in line.get_xdata()]
    rates = found.groups.values()
    assert drawn == pytest.approx([100 * x for r in rates for x in (r.low, r.high, r.mean)])
    assert axes.get_yticklabels()[1].get_text() == "class blond, place = m (n = 18)"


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


def test_the_commands_score_a_model_and_compare_two(cli):
    Path("rule.py").write_text(f"{toy.DIAL}\nmodel, wise, classes = Rule(0), Rule(9), 3\n")
    scores = json.loads(cli("score", "rule.py:wise", "--dataset", "toy", "--json").out)
    assert scores["metrics"]["ood_accuracy"] == 1
    printed = cli("audit", "rule.py:wise", "--against", "rule.py", "--dataset", "toy").out
    assert "+100.0" in next(line for line in printed.splitlines() if line.startswith("conflicts"))


def test_a_verdict_names_what_accuracy_depends_on_and_does_not_call_it_a_shortcut():
    verdict = audited(CELEBA).verdict
    assert verdict.startswith("The model's accuracy depends on place.")
    assert "unless the attribute really causes the label" in verdict


def test_where_a_small_group_cannot_tell_the_verdict_leads_with_what_is_ruled_out():
    groups = {(y, place): (1960, 2000) for y in "ab" for place in "xy"}
    found = audited(groups | {("a", "z"): (10, 10)}, trained={("a", "x"), ("b", "y")})
    bound = max(found.gap.high, -found.gap.low)
    assert (found.relies_on_shortcut, found.ruled_out) == (None, bound)
    stated = re.match(r"Inconclusive for place: .* could be up to (\S+) p", found.verdict)
    assert 100 * bound <= float(stated[1]) < 100 * bound + 0.1 < 2


def test_the_table_of_attributes_has_the_largest_gap_in_either_direction():
    label, place, sex = np.indices((2, 2, 2, 100)).reshape(4, -1)[:3]
    wrong = (label == 1) & (place == 0) & (np.arange(800) % 100 < 40)
    frame = pd.DataFrame({"row": np.arange(1600) / 7, "guess": np.tile(label ^ wrong, 2)})
    attributes = {"place": np.tile(place, 2), "sex": np.tile(sex, 2)}
    split = np.repeat(["train", "test"], 800)
    data = sb.make_dataset("mine", frame, np.tile(label, 2), attributes=attributes, split=split)
    text = str(sb.audit(lambda rows: rows[:, 1], data))
    assert re.search(r"^place +yes .* 40\.0 \(\S+ to \S+\)$", text, re.M)
    assert re.search(r"^sex .* 0\.0 \(\S+ to \S+\)$", text, re.M)
    assert not re.search(r"^place, sex", text, re.M)


def test_many_attributes_are_judged_one_at_a_time_and_errors_are_shown_by_row():
    random = np.random.RandomState(0)
    y, index = random.randint(2, size=4000), range(5000, 9000)
    candidates = pd.DataFrame(random.randint(2, size=(4000, 30)), index).add_prefix("c")
    frame = pd.DataFrame({"guess": np.where(random.rand(4000) < 0.3, candidates.c17, y)}, index)
    frame["serial"] = 3 * np.arange(4000)
    data = sb.make_dataset("mine", frame, y, attributes=candidates, split=["train", "test"] * 2000)
    assert (list(data.spec.attributes), len(data.spec.other_attributes)) == (["c0"], 29)
    found = sb.audit(lambda rows: rows.guess, data)
    assert {gap.attribute for gap in found.gaps if gap.is_shortcut} == {found.shortcut} == {"c17"}

    label, value = map(int, found.worst_group.split(", "))
    wrong = frame[
        (y == label) & (candidates.c0 == value) & (frame.guess != y) & (frame.serial % 2 == 1)
    ]
    assert list(found.errors.index) == list(wrong.index)
    assert f"guess={1 - label}, serial={wrong.serial.iloc[0]}" in str(found)
    assert f"Worst group: class {label}, c0 = {value}" in str(found)
