"""A folder of images and a TOML file."""

import csv
import json
from pathlib import Path

import pytest

import shortbench as sb
from fake_photos import BACKBONE, photo, write_parquet
from fakes import write

ROWS = [
    (f"{split}/{name}/é {place} {n}.png", name, place, split, photo(label, split, place, n))
    for split in ("train", "test")
    for label, name in enumerate(["cat", "dog"])
    for place in ("2", "10")
    for n in range(2)
]
HEADER = ["file_name", "animal", "place", "split"]
SPEC = 'name = "pets"\nimages = "photos"\n'
COLUMNS = '[columns]\nlabel = "animal"\ngroup = ["animal", "place"]\n'


def write_csv(rows=ROWS, separator=",", newline="\n", encoding="utf-8", before=()):
    lines = [*before, *(separator.join(row[:4]) for row in (HEADER, *rows))]
    Path("photos/metadata.csv").write_bytes(newline.join(lines).encode(encoding))


def load(text=SPEC + COLUMNS):
    Path("pets.toml").write_text(text, "utf-8")
    return sb.get_dataset("pets.toml")


@pytest.fixture(autouse=True)
def photos():
    for name, *_, content in ROWS:
        write(Path("photos", name), content)
    write(Path("photos/train/cat/._é 2 0.png"), b"what macOS leaves")
    write(Path("photos/train/Thumbs.db"), b"what Windows leaves")


def test_folders_alone():
    data = load(SPEC)
    assert (data.spec.classes, data.spec.ranking_metric) == (("cat", "dog"), "test_accuracy")
    assert [len(data.split(name)) for name in data.spec.splits] == [6, 2, 8]
    assert all((x[0].mean() > 0.5) == y for x, y, _ in data.split("test"))


def test_the_commands_take_it(cli, offline_backbones):
    write_csv()
    load(SPEC + COLUMNS + f'[recipe]\nbackbone = "{BACKBONE}"\nepochs = 20\n')
    result = json.loads(
        cli("evaluate", "--method", "group_dro", "--dataset", "pets.toml", "--json").out
    )
    assert result["summary"]["worst_group_accuracy"]["mean"] == 1
    assert "dog_10_accuracy" in result["summary"]
    assert "Accuracy on cat, 2" in cli("info", "pets.toml").out
    assert "Group DRO" in cli("table", "--dataset", "pets.toml").out
    cli("preview", "pets.toml")
    cli("preview", result["runs"][0]["path"])
    assert "group_dro" in Path(cli("report").out.strip()).read_text("utf-8")
    assert (
        "no leaderboard" in cli("submit", "--method", "erm", "--dataset", "pets.toml", status=2).err
    )


@pytest.mark.parametrize(
    "saved",
    [
        {"separator": ";", "newline": "\r\n", "encoding": "utf-8-sig"},
        {"separator": "\t"},
        {"separator": ", "},
        {"before": ["My pets", "Saved by me", "", ",,,"]},
        {"rows": [(f.replace("/", "\\"), a, f"{p}.0", s.title()) for f, a, p, s, _ in ROWS[::-1]]},
    ],
    ids=["excel", "tabs", "spaces", "title", "values"],
)
def test_metadata_as_it_is_really_saved(saved):
    write_csv()
    clean = load()
    write_csv(**saved)
    assert (load().fingerprint, load().spec) == (clean.fingerprint, clean.spec)
    assert clean.spec.groups == ("cat, 2", "cat, 10", "dog, 2", "dog, 10")


def test_parquet_files_give_the_same():
    write_csv()
    for split in ("train", "test"):
        rows = [{"image": c, "animal": a, "place": int(p)} for _, a, p, s, c in ROWS if s == split]
        write_parquet(Path(f"repo/data/{split}-00000-of-00001.parquet"), rows)
    assert load(SPEC.replace("photos", "repo") + COLUMNS).fingerprint == load().fingerprint


def test_any_column_can_split_the_data():
    write_csv()
    data = load(SPEC + COLUMNS + 'split = "place"\n[splits]\ntrain = 2\ntest = [10]\n')
    assert {data.spec.groups[g] for g in data.split("test").metadata["group"]} == {
        "cat, 10",
        "dog, 10",
    }


def test_a_copy_of_a_test_image_leaves_the_training_data():
    write(Path("photos/train/dog/copy.png"), ROWS[-1][4])
    with pytest.warns(UserWarning, match=r"copy\.png"):
        assert len(load(SPEC).split("train")) == 6


@pytest.mark.parametrize(
    ("text", "row", "message"),
    [
        (SPEC, None, "no column 'label'"),
        (SPEC + COLUMNS.replace("group", "groups"), None, "columns.groups. Did you mean 'group'?"),
        (SPEC.replace("pets", "bar"), None, "already a dataset named bar"),
        (SPEC.replace('"photos"', "“photos”"), None, "curly quotes"),
        (SPEC.replace("photos", "fotos"), None, "no folder fotos"),
        (SPEC + COLUMNS + '[splits]\ntest = "tset"', None, "Did you mean 'test'?"),
        (SPEC + COLUMNS, ("gone.png", "cat", "2", "train"), "Line 18 .* no file photos/gone.png"),
        (SPEC + COLUMNS, ("new.png", "", "2", "train"), "Line 18 .* no value for 'animal'"),
        (SPEC + COLUMNS, ROWS[0], "again, after line 2"),
        (SPEC + COLUMNS, ("new.png", "Cat", "2", "train"), "both 'Cat' and 'cat'"),
        (SPEC + COLUMNS, ("new.png", '"cat', "2", "train"), """both '"cat' and 'cat'"""),
        (SPEC + COLUMNS, ("new.png", "cat.", "2", "train"), "both 'cat' and 'cat.'"),
        (SPEC + COLUMNS, ("new.png", "cat\0", "2", "train"), r"both 'cat' and 'cat\\x00'"),
        (
            SPEC + COLUMNS,
            ("new.png", "cta", "2", "test"),
            "no training example has the label 'cta'",
        ),
        (SPEC + COLUMNS, ("new.png", "cat", "2", "spare"), "Line 18 .* 'spare', which is none of"),
        (SPEC + COLUMNS, ("train/Thumbs.db", "cat", "2", "train"), r"the image .*Thumbs\.db"),
    ],
)
def test_a_mistake_is_named(text, row, message):
    write(Path("photos/new.png"), photo(0))
    write_csv([*ROWS, *filter(None, [row])])
    with pytest.raises(sb.ShortbenchError, match=message):
        load(text)


def test_runs_on_earlier_labels_leave_tables_and_reports(cli, offline_backbones):
    def runs():
        table = cli("table", "--dataset", "pets.toml", "--format", "csv").out
        report = Path(cli("report").out.strip()).read_text("utf-8")
        return next(csv.DictReader(table.splitlines()))["runs"], report

    write_csv()
    recipe = f'[recipe]\nbackbone = "{BACKBONE}"\nepochs = 1\n'
    load(SPEC + '[columns]\nlabel = "animal"\n' + recipe)
    sb.evaluate("erm", "pets.toml", train_seeds=3)
    load(SPEC + COLUMNS + recipe)
    assert "other data" in cli("table", "--dataset", "pets.toml", status=2).err
    cli("report", status=2)
    sb.evaluate("erm", "pets.toml")
    in_table, report = runs()
    assert (in_table, "Runs: 1 " in report, len(sb.load_results())) == ("1", True, 1)


def test_a_row_that_starts_with_a_hash_is_a_row():
    write_csv()
    clean, file = load().fingerprint, Path("photos/metadata.csv")
    file.write_text(
        "\n".join(f"#N/A,{line}" for line in file.read_text("utf-8").splitlines()), "utf-8"
    )
    assert load().fingerprint == clean


def test_copies_with_different_labels_are_named():
    write(Path("photos/test/cat/copy.png"), ROWS[-1][4])
    with pytest.warns(UserWarning, match=r"different labels: 1, such as .*copy\.png"):
        load(SPEC)
