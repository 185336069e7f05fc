"""What every kind of input can do, and what sounds and molecules become."""

import json
from collections import Counter
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from PIL import Image
from scipy.signal import resample_poly

import shortbench as sb
from own_inputs import INPUTS, NAMES, PLACE, ROLES, Y, make, sounds, tone
from shortbench.data.dataset import splits_of
from shortbench.data.kinds.choosing import KINDS
from shortbench.data.preparing.preparation import fit_preparation
from shortbench.data.registry import find_dataset
from shortbench.reports.pictures.examples import preview

every_kind = pytest.mark.parametrize("kind", INPUTS)
pytestmark = pytest.mark.usefixtures("offline_backbones")


def uncentred(data, split="test", **recipe):
    spec = data.spec.model_copy(update={"centred": False})
    how, splits = fit_preparation(
        splits_of(data), spec, spec.recipe.replace(**recipe), torch.device("cpu")
    )
    return how, splits[split].inputs().numpy()


@every_kind
def test_its_kind_is_plain_and_erm_learns_it(kind):
    data, _ = make(kind)
    expected = {"pairs": "texts", "pixels": "images", "photos": "images"}.get(kind, kind)
    assert data.spec.inputs == expected
    assert sb.evaluate("erm", data).summary["test_accuracy"].mean > 0.8


@every_kind
def test_an_export_opens_here_and_in_datasets_and_its_ids_can_be_scored(kind, cli):
    data, _ = make(kind)
    cli("export", "mine", "out")
    export, rows = sb.get_dataset("out"), datasets.load_dataset("out", cache_dir="hf")["test"]
    assert KINDS[data.spec.inputs].column in rows.column_names
    assert np.array_equal(uncentred(export)[1], uncentred(data)[1])
    pd.DataFrame({"id": rows["id"], "prediction": rows["label"]})[::-1].to_csv("p.csv")
    assert sb.score(export, "p.csv")["test_accuracy"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "features", "texts", "molecules", "sounds"])
def test_previews_and_pictures_of_errors_show_the_examples(kind, cli):
    class AlwaysCat(sb.Method):
        def fit(self, task):
            return sb.Predictor(lambda x: np.tile([1.0, 0], (len(x), 1)))

    data, _ = make(kind)
    figure = preview(data)
    if kind == "sounds":
        low, high = (axes.images[0].get_array().mean(1).argmax() for axes in figure.axes[:2])
        assert low > high  # rows count from the top
    else:
        first = {"table": "income=57056", "features": "31.8", "texts": "calm words, number 0"}
        assert figure.axes[0].texts[1].get_text().startswith(f"cat  {first.get(kind, 'CC(=O)O')}")
    cli("preview", sb.evaluate(AlwaysCat(), data).runs[0].path, "--show", "errors")
    assert Path("errors.png").read_bytes().startswith(b"\x89PNG")


@every_kind
def test_a_copy_of_a_test_input_leaves_training_unless_it_may_be_another_example(kind):
    inputs, rows = INPUTS[kind](), [78, *range(1, 80)]
    copied = inputs.iloc[rows] if kind == "table" else [inputs[row] for row in rows]
    said = "equal a training row: 1 of 24" if kind == "table" else "left out: 1,"
    with pytest.warns(UserWarning, match=said):
        data = sb.make_dataset("mine", copied, Y, split=ROLES)
    assert len(data.split("train")) == (40 if kind == "table" else 39)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda: ["photos/Thumbs.db", *INPUTS["photos"]()[1:]], r"the image .*Thumbs\.db"),
        (lambda: [f"scans/{n}.dcm" for n in Y], "look like paths.*kind="),
        (lambda: {f"image {n}": np.zeros(4) for n in range(80)}, "not a dict"),
        (lambda: [*INPUTS["molecules"]()[:79], "see note"], "Row 79 .* not a SMILES"),
        (lambda: [*sounds()[:79], "gone.wav"], "Row 79 .* 'gone.wav'"),
        (lambda: [*sounds()[:79], "photos/Thumbs.db"], r"the sound .*Thumbs\.db"),
        (lambda: ["CO", "NO"] * 40, 'kind="molecules" or "texts"'),
        (lambda: pd.DataFrame({"a": NAMES, "b": ROLES}), 'kind="table" or "texts"'),
    ],
)
def test_a_stray_value_is_named_and_never_changes_the_kind(inputs, message):
    Path("photos").mkdir()
    Path("photos/Thumbs.db").write_bytes(b"what Windows leaves")
    with pytest.raises(sb.ShortbenchError, match=message):
        sb.make_dataset("mine", inputs(), Y, split=ROLES)
    assert not Path("results").exists()


def test_kind_settles_it_and_one_file_name_among_texts_is_a_text():
    urls = [f"https://shop.example/{n}.html" for n in range(80)]
    assert sb.make_dataset("mine", urls, Y, split=ROLES, kind="texts").spec.inputs == "texts"
    texts = ["cat.png", *INPUTS["texts"]()[1:]]
    assert sb.make_dataset("mine", texts, Y, split=ROLES).spec.inputs == "texts"


def test_molecules_are_logs_of_the_counts_of_the_commonest_ngrams_in_training():
    def ngrams(smiles):
        return Counter(smiles[i : i + n] for n in range(1, 5) for i in range(len(smiles) - n + 1))

    random = np.random.RandomState(0)
    atoms = ["C", "c", "N", "O", "Cl", "S", "(C)", "=C", "[nH]", "F"]
    molecules = ["C" + "".join(random.choice(atoms, 25)) for _ in Y]
    how, features = uncentred(sb.make_dataset("mine", molecules, Y, split=ROLES))
    totals = sum(map(ngrams, molecules[:40]), Counter())
    commonest = sorted(totals, key=lambda gram: (-totals[gram], gram))[:512]
    assert how.learnt["ngrams"] == commonest
    counts = [[ngrams(smiles)[gram] for gram in commonest] for smiles in molecules[-24:]]
    np.testing.assert_allclose(features, np.log1p(counts), rtol=1e-6)


def test_a_sounds_features_are_those_of_a_plain_log_mel_spectrogram():
    data, files = make("sounds")
    wave, rate = soundfile.read(files[0])
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(256) / 256)
    frames = [wave[start : start + 256] * window for start in range(0, len(wave) - 255, 128)]
    mels = np.linspace(0, 2595 * np.log10(1 + rate / 2 / 700), 34)
    corners, hertz = 700 * (10 ** (mels / 2595) - 1), np.fft.rfftfreq(256, 1 / rate)
    filters = np.array([np.interp(hertz, corners[k : k + 3], [0, 1, 0]) for k in range(32)])
    bands = np.log(filters @ np.abs(np.fft.rfft(frames)).T ** 2)
    slices = [part.mean(1) for part in np.array_split(bands, 8, axis=1)]
    expected = [bands.mean(1), bands.std(1, ddof=1), np.abs(np.diff(bands)).mean(1), *slices]
    np.testing.assert_allclose(uncentred(data)[1][0], np.concatenate(expected), atol=2e-3)


def test_a_sound_is_the_same_in_any_format_and_at_any_rate():
    data, _ = make("sounds")
    model = sb.load_model(sb.evaluate("erm", data, save_models=True).runs[0].path)
    wave = tone(900)
    soundfile.write("stereo.flac", np.stack([resample_poly(wave, 4, 1)] * 2, 1), 16_000)
    soundfile.write("plain.wav", wave, 4000)
    given = ["plain.wav", "stereo.flac", (wave, 4000), {"array": wave, "sampling_rate": 4000}]
    assert np.ptp(model.predict_proba(given)[[0, 2, 3], 1]) < 0.002
    assert list(model.predict(given)) == ["dog"] * 4


def test_long_sounds_are_read_whole():
    start = tone(100, 1000, 30, seed=0)
    ends = (tone(100 + 200 * y, 1000, 15, seed=n) for n, y in enumerate(Y[:12]))
    waves = [(np.concatenate([start, end]), 1000) for end in ends]
    data = sb.make_dataset("mine", waves, Y[:12], split=["train"] * 8 + ["test"] * 4)
    whole, cut = uncentred(data)[1], uncentred(data, input_size=20)[1]
    assert np.allclose(whole, uncentred(data, input_size=45)[1])
    assert not np.allclose(whole, cut)


def test_a_sound_that_is_too_long_to_read_whole_is_reported():
    seconds = [1100, *[1] * 11]
    waves = [(tone(20, 100, each, seed=n), 100) for n, each in enumerate(seconds)]
    with pytest.warns(UserWarning, match="first 1,024 seconds.*longest lasts 1,100"):
        data = sb.make_dataset("mine", waves, Y[:12], split=["train"] * 8 + ["test"] * 4)
    assert data.spec.recipe.input_size == 1024


def test_a_warning_points_at_the_users_line():
    rows = pd.DataFrame({"x": np.arange(12) % 5})
    with pytest.warns(UserWarning, match="equal a training row") as caught:
        sb.make_dataset("mine", rows, Y[:12], split=["train"] * 8 + ["test"] * 4)
    assert {warning.filename for warning in caught} == {__file__}


def test_a_users_table_is_searched_as_widely_as_the_built_in_ones():
    rows = pd.DataFrame({"x": np.linspace(0, 1, 12)})
    data = sb.make_dataset("mine", rows, Y[:12], split=["train"] * 8 + ["test"] * 4)
    assert data.spec.ranges == find_dataset("adult").spec.ranges


@pytest.mark.parametrize(
    ("kind", "lines"),
    [("sounds", 'sounds = "."\ncolumns.sound = "x"'), ("molecules", 'columns.smiles = "x"')],
)
def test_a_toml_file_gives_what_make_dataset_gives(kind, lines):
    inputs = INPUTS[kind]()
    pd.DataFrame({"x": inputs, "label": NAMES, "place": PLACE}).to_csv("rows.csv")
    top = 'name = "mine"\nmetadata = "rows.csv"\nstrength = "natural"\ncolumns.attributes = "place"'
    Path("mine.toml").write_text(f"{top}\n{lines}")
    with pytest.warns(UserWarning, match="gets only 5 of the test examples"):
        made = sb.make_dataset(
            "mine", inputs, NAMES, attributes={"place": PLACE}, strength="natural"
        )
    assert sb.get_dataset("mine.toml").fingerprint == made.fingerprint


def test_images_of_12_bits_name_the_argument_that_keeps_their_contrast():
    random = np.random.RandomState(0)
    scans = [Image.fromarray(random.randint(4096, size=(8, 8)).astype(np.uint16)) for _ in Y]
    with pytest.warns(UserWarning, match="white = 4095"):
        sb.make_dataset("mine", scans, Y, split=ROLES)
    (first, *_) = sb.make_dataset("mine", scans, Y, split=ROLES, white=4095).split("train").raw
    np.testing.assert_allclose(np.array(first)[..., 0], np.array(scans[0]) / 4095 * 255, atol=0.5)


def plugin(inputs, kind="table", test="test", metadata=None, labels=Y):
    spec = sb.DatasetSpec(
        name="plugged",
        version=1,
        description="",
        inputs=kind,
        classes=("cat", "dog"),
        splits={"train": "train", "val": "val", test: "test"},
        metrics=(sb.Metric(name="accuracy", description="", splits=(test,)),),
        ranking_metric="accuracy",
        recipe=sb.Recipe(
            model="linear", loss="mse", optimizer="adam", learning_rate=0.1, epochs=30
        ),
        data_seeds=1,
        train_seeds=1,
    )
    split = sb.Split(inputs, labels, metadata)
    sb.register_dataset(spec)(lambda *_: dict.fromkeys(spec.splits, split))
    return "plugged"


def test_a_plugins_split_takes_any_kind(cli):
    printed = cli("evaluate", "--method", "erm", "--dataset", plugin(INPUTS["table"]()), "--json")
    assert json.loads(printed.out)["summary"]["accuracy"]["mean"] > 0.95


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"metadata": {"label": PLACE}}, "cannot be called 'label'"),
        ({"metadata": {"id": PLACE}}, "cannot be called 'id'"),
        ({"test": "all"}, "cannot be called 'all'"),
        ({"labels": Y + 1}, "Row 1 of the split train of plugged has the label 2"),
        ({"kind": "images"}, "inputs='images', and its split train has inputs of the kind 'table'"),
    ],
)
def test_a_plugins_dataset_passes_the_same_checks(mistake, message, cli):
    assert message in cli("export", plugin(INPUTS["table"](), **mistake), "out", status=2).err
    assert not Path("out").exists()
