"""BAR, PACS and Waterbirds, and backbones on them."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import fake_photos
import shortbench as sb
from shortbench.data.dataset import folds_of, truth_of
from shortbench.data.preparing import feature_cache
from shortbench.data.preparing.preparation import fit_preparation
from shortbench.data.sources.decoding import decode_photo
from shortbench.models.backbones.backbone import Backbone
from shortbench.scoring.metrics import score_labels
from shortbench.support.remembering import read_again
from toy import make_task

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*not the pinned ones"),
    pytest.mark.usefixtures("offline_backbones"),
]

TINY = {"recipe.backbone": fake_photos.BACKBONE, "recipe.width": 16, "recipe.epochs": 2}


def decoded(image, kind="PNG", **options):
    image.save("image", kind, **options)
    return decode_photo(Path("image")).astype(int)


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (9, 9), 100), "PNG", (100, 100, 100)),
        (Image.new("1", (9, 9), 1), "PNG", (255, 255, 255)),
        (Image.new("I;16", (9, 9), 100 * 257), "PNG", (100, 100, 100)),
        (Image.new("F", (9, 9), 0.4), "TIFF", (102, 102, 102)),
        (Image.new("RGB", (9, 9), (0, 51, 204)).convert("P"), "GIF", (0, 51, 204)),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (9, 9), (10, 255)), "PNG", (10, 10, 10)),
        (Image.new("CMYK", (9, 9), (255, 0, 0, 0)), "TIFF", (0, 255, 255)),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_every_mode_gives_its_colour(image, kind, colour):
    assert (decoded(image, kind) == np.reshape(colour, (3, 1, 1))).all()


def test_a_rotated_photo_is_set_upright_and_its_centre_is_kept():
    pixels = np.random.RandomState(0).randint(256, size=(224, 300, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    on_its_side = Image.fromarray(np.rot90(pixels))
    assert (decoded(on_its_side, exif=exif) == pixels[:, 38:262].transpose(2, 0, 1)).all()


@pytest.mark.parametrize("name", ["pacs", "pacs_photo", "waterbirds"])
def test_both_layouts_give_the_same_bytes(name, fake_sources, tmp_path):
    on_hub = fake_photos.write_hub_layouts(tmp_path / "hub")
    first, second = (sb.get_dataset(name, sources=root) for root in (fake_sources, on_hub))
    assert first.fingerprint == second.fingerprint
    assert torch.equal(first.split("test").inputs(3), second.split("test").inputs(3))


@pytest.mark.parametrize(("name", "total"), [("bar", 24), ("pacs", 56), ("waterbirds", 30)])
def test_each_photo_is_in_one_split_of_a_fold(name, total, fake_sources):
    for fold in folds_of(sb.get_dataset(name, sources=fake_sources)):
        images = [x.numpy().tobytes() for split in fold.values() for x, _, _ in split]
        assert len(images) == len(set(images)) == total


def test_labels_and_groups_follow_the_files(fake_sources):
    for name in ("bar", "pacs_sketch", "waterbirds"):
        for x, y, _ in sb.get_dataset(name, sources=fake_sources).split("train"):
            assert sum(int(x[bit].mean() > 0.5) << bit for bit in range(3)) == y
    pacs = sb.get_dataset("pacs_cartoon", sources=fake_sources)
    domains = {k: set(pacs.split(k).metadata["group"].tolist()) for k in pacs.spec.splits}
    assert domains == {"train": {0, 2, 3}, "val": {0, 2, 3}, "test": {1}}
    birds = sb.get_dataset("waterbirds", sources=fake_sources)
    assert birds.split("train").metadata["group"].bincount().tolist() == [4, 1, 1, 4]


def test_waterbirds_metrics_by_hand(fake_sources):
    data = sb.get_dataset("waterbirds", sources=fake_sources)
    truth = truth_of(data)
    labels = truth["test"]["label"].copy()
    labels[np.flatnonzero(truth["test"]["group"] == 1)[0]] ^= 1
    assert score_labels(data.spec.metrics_for("test"), truth, {"test": labels}) == {
        "worst_group_accuracy": 0.5,
        "mean_accuracy": pytest.approx(1 - 92 / 4795),
        "test_accuracy": 7 / 8,
        "landbird_on_land_accuracy": 1,
        "landbird_on_water_accuracy": 0.5,
        "waterbird_on_land_accuracy": 1,
        "waterbird_on_water_accuracy": 1,
    }


def test_pacs_is_its_four_folds(fake_sources):
    def run(name):
        return sb.evaluate("erm", name, settings=TINY, sources=fake_sources).runs[0]

    whole, domains = run("pacs"), ["art_painting", "cartoon", "photo", "sketch"]
    folds = [run(f"pacs_{domain}") for domain in domains]
    each = [fold.metrics["test_accuracy"] for fold in folds]
    assert [whole.metrics[f"{domain}_accuracy"] for domain in domains] == each
    assert whole.metrics["mean_accuracy"] == pytest.approx(np.mean(each))
    labels = [sb.load_run(r.path).predictions.labels["test"] for r in (whole, *folds)]
    assert labels[0].tolist() == np.concatenate(labels[1:]).tolist()
    with pytest.raises(sb.ShortbenchError, match="pacs_art_painting"):
        sb.get_dataset("pacs", sources=fake_sources).split("train")


def test_a_task_knows_no_file_of_the_test_split(fake_sources):
    task = make_task(dataset=sb.get_dataset("bar", sources=fake_sources))
    assert {path.parent.name for path in task.train.content.items} == {"train"}


def test_features_are_the_backbones_and_are_computed_once(fake_sources, cache, monkeypatch):
    data, computed = sb.get_dataset("bar@1", sources=fake_sources), []
    write = feature_cache._write
    recipe = data.spec.recipe.replace(backbone=fake_photos.BACKBONE)
    monkeypatch.setattr(
        feature_cache, "_write", lambda f, keys, x: computed.append(len(keys)) or write(f, keys, x)
    )

    def get(rows):
        splits = {"train": data.split("train").subset(rows)}
        return fit_preparation(splits, data.spec, recipe, torch.device("cpu"))[1]["train"].inputs()

    first, x = get(slice(5)), data.split("train").inputs(slice(5))
    small = torch.nn.functional.interpolate(x, 160, mode="bilinear")
    torch.testing.assert_close(first, Backbone(fake_photos.BACKBONE).eval()(small))
    assert torch.equal(get(torch.tensor([7, 4, 0]))[1:], first[[4, 0]])
    assert computed == [5, 1]

    for file in cache.glob("features/*/*.safetensors"):
        file.write_bytes(file.read_bytes()[:-4] + b"oops")
    read_again()
    with pytest.warns(UserWarning, match="damaged"):
        assert torch.equal(get(slice(5)), first)


def test_a_method_that_needs_pixels_is_told_what_to_set(fake_sources):
    class Peeks(sb.Method):
        def fit(self, task):
            return task.train.images

    for method in ("gradient_diversity:inputs=pixels", Peeks()):
        with pytest.raises(sb.ShortbenchError, match=r"--set recipe\.finetune=true"):
            sb.evaluate(method, "bar", settings=TINY, sources=fake_sources)


@pytest.mark.slow
def test_teneys_protocol_fine_tunes_and_then_trains_heads_on_features(fake_sources):
    settings = TINY | {"recipe.finetune": True}
    (run,) = sb.evaluate(
        "gradient_diversity:members=3",
        "pacs_photo",
        settings=settings,
        sources=fake_sources,
        save_models=True,
    ).runs
    stored = sb.load_run(run.path)
    first, second = stored.record.stages
    assert (first.recipe.learning_rate, first.recipe.augment, first.members) == (3e-4, True, 1)
    assert (second.recipe.batch_size, second.recipe.augment, second.members) == (256, False, 3)
    start = Backbone(fake_photos.BACKBONE).state_dict()["network.conv1.0.weight"]
    tuned = [state["0.network.conv1.0.weight"] for state in stored.models]
    assert torch.equal(tuned[0], tuned[2])
    assert 0 < (tuned[0] - start).abs().max() < 1e-2


def test_the_best_epoch_is_kept():
    task = make_task(keep_best_epoch=True, epochs=6)
    model = task.new_model()
    sb.train(
        model, task, callbacks=[lambda epoch: epoch == 5 and model.head.weight.data.neg_()[0, 0]]
    )
    history = [row["val_accuracy"][0] for row in task._journal.history]
    assert task.score(model) == max(history) > history[-1]


@pytest.mark.slow
def test_frozen_and_fine_tuned_entries_rank_apart(fake_sources, cli):
    Path("constant.py").write_text(
        "import shortbench as sb\n"
        "class Constant(sb.Method):\n"
        "    def fit(self, task):\n"
        "        return sb.Predictor(lambda x: x.new_full((len(x), 7), 1 / 7))\n"
    )
    submit = (
        "submit",
        "--method",
        "constant.py",
        "--dataset",
        "pacs_photo",
        "--sources",
        fake_sources,
    )
    cli(*submit)
    assert "Eligible: yes" in cli(*submit, "--set", "recipe.finetune=true").out
    cli("verify")
    cli("leaderboard")
    page = Path("leaderboards/pacs_photo@2.md").read_text("utf-8")
    assert "## No group labels, fixed hyperparameters (" in page
    assert "## No group labels, fixed hyperparameters, fine-tuned (" in page
    assert page.count("--set recipe.finetune=true") == 1


def test_an_export_of_photos_keeps_their_files(fake_sources, cli):
    import datasets

    cli("export", "waterbirds", "out", "--sources", fake_sources)
    built = sb.get_dataset("waterbirds", sources=fake_sources)
    assert sb.get_dataset("./out").fingerprint == built.fingerprint
    table = datasets.Dataset.from_parquet("out/data/test-00000-of-00001.parquet", cache_dir="hf")
    assert table[0]["image"].size == (16, 12)
    lines = (f"{row['id']},{row['label']}" for row in table)
    Path("p.csv").write_text("\n".join(["id,prediction", *lines]))
    scores = json.loads(cli("score", "p.csv", "--dataset", "./out", "--json").out)
    assert scores["metrics"]["worst_group_accuracy"] == 1


def test_unreadable_images_are_all_named(fake_sources, cli):
    root = Path(shutil.copytree(fake_sources / "BAR", "BAR"))
    (root / "train/diving_0.jpg").write_text("<html>404</html>")
    buffer = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(buffer, "JPEG")
    (root / "test/racing_0.jpg").write_bytes(buffer.getvalue()[:900])
    error = cli("download", "bar", "--sources", root, status=2).err
    assert "diving_0.jpg: it is not in a known image format" in error
    assert "racing_0.jpg: image file is truncated" in error
