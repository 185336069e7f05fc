"""Encoders of texts, and tables of texts in a TOML file."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file

import shortbench as sb
from fake_photos import BACKBONE
from fake_posts import LetterCounts, save_tiny_bert
from shortbench.data.preparing import feature_cache
from shortbench.data.preparing.preparation import fit_preparation

N = np.arange(120)
POSTS = pd.DataFrame(
    {
        "Post": [
            f'{("calm", "rude")[n % 2]} "words", {n};\nand, more, on, a, line, below' for n in N
        ],
        "reply": [f"{'no ' * (n % 7)}thanks" for n in N],
        "label": np.array(["fine", "toxic"])[N % 2],
        "forum": np.array(["news", "sport"])[N // 2 % 2],
        "split": np.repeat(["train", "test"], [80, 40]),
    }
)
SPEC = (
    'name = "posts"\nmetadata = "posts.csv"\ncolumns.text = "post"\ncolumns.attributes = "forum"\n'
)


def load(text=SPEC, frame=POSTS, **saved):
    frame.to_csv("posts.csv", **saved)
    Path("posts.toml").write_text(text)
    return sb.get_dataset("posts.toml")


def features(data, **recipe):
    spec, splits = data.spec.model_copy(update={"centred": False}), {"train": data.split("test")}
    given = fit_preparation(splits, spec, spec.recipe.replace(**recipe), torch.device("cpu"))[1]
    return given["train"].inputs()


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """Its folder, and a function that gives a text's tokens' last states."""
    folder = tmp_path_factory.mktemp("bert")
    model, tokenizer = save_tiny_bert(folder)
    return str(folder), lambda text: model(**tokenizer(text, return_tensors="pt"))[0][0].detach()


@pytest.mark.slow
def test_a_plain_model_gives_the_mean_of_its_tokens_and_a_pair_four_vectors(bert):
    folder, states = bert
    u, v = (torch.stack([states(t).mean(0) for t in POSTS[c][80:]]) for c in ("Post", "reply"))
    torch.testing.assert_close(features(load(), backbone=folder), u)
    pairs = load(SPEC.replace('"post"', '["post", "reply"]'))
    expected = torch.cat([u, v, (u - v).abs(), u * v], 1)
    torch.testing.assert_close(features(pairs, backbone=folder), expected)


@pytest.mark.slow
def test_a_sentence_model_is_pooled_as_it_says(bert):
    from sentence_transformers import SentenceTransformer

    folder, states = bert
    model = SentenceTransformer(folder, device="cpu")
    model[1] = type(model[1])(8, pooling_mode="cls")
    model.save("first_token", create_model_card=False)
    expected = torch.stack([states(text)[0] for text in POSTS.Post[80:]])
    torch.testing.assert_close(features(load(), backbone="./first_token"), expected)


@pytest.mark.slow
def test_an_encoder_of_the_wrong_kind_is_named(bert, offline_backbones):
    load()
    for dataset, backbone, message in [
        ("toy", bert[0], "reads texts, and the inputs are images"),
        ("posts.toml", BACKBONE, "reads images, and the inputs are texts"),
        ("posts.toml", None, "need an encoder"),
    ]:
        with pytest.raises(sb.ShortbenchError, match=message):
            sb.evaluate("erm", dataset, settings={"recipe.backbone": backbone})


def test_features_resume_where_they_were_interrupted(offline_backbones, cache, monkeypatch):
    data, encode, encoded = load(), LetterCounts.encode, []

    def interrupted(model, texts, **_):
        encoded.append(len(texts))
        if len(encoded) == 3:
            raise KeyboardInterrupt
        return encode(model, texts)

    monkeypatch.setattr(feature_cache, "_ROWS_IN_A_FILE", 16)
    monkeypatch.setattr(LetterCounts, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        features(data)
    assert np.array_equal(features(data), encode(None, POSTS.Post[80:]))
    assert encoded == [16, 16, 8, 8]


@pytest.mark.parametrize("saved", [{}, {"sep": "\t", "index": False}, {"sep": ";"}])
def test_a_table_gives_what_make_dataset_gives(saved):
    made = sb.make_dataset(
        "posts", POSTS.Post, POSTS.label, attributes={"forum": POSTS.forum}, split=POSTS.split
    )
    assert load(**saved).spec == made.spec
    assert load(**saved).split("test").inputs() == list(POSTS.Post[80:])


def test_a_table_for_each_split_is_named_for_it():
    tests = POSTS[80:].drop(columns="split")
    tests.to_json("test.jsonl", orient="records", lines=True)
    POSTS[:80].drop(columns="split").to_parquet("train-00000-of-00001.parquet")
    several = SPEC.replace('"posts.csv"', '["train-00000-of-00001.parquet", "test.jsonl"]')
    assert load(several).fingerprint == load().fingerprint


def test_the_commands_draw_a_shortcut_from_a_table(cli, offline_backbones):
    load(SPEC + "strength = 0.9\nrecipe.epochs = 1", POSTS.drop(columns="split"))
    cli("compare", "group_dro", "--dataset", "posts.toml", "--data-seeds", 2)
    assert "Group DRO" in cli("table", "--dataset", "posts.toml").out


@pytest.mark.parametrize(
    ("text", "frame", "message"),
    [
        (SPEC, POSTS.assign(Post=POSTS.Post.mask(N == 2)), "Line 6 .* has no text"),
        (SPEC.replace('"post"', '"pots"'), POSTS, "no column 'pots' in posts.csv"),
        (SPEC + 'images = "."', POSTS, "only one of `images`, `sounds`, columns.text"),
        (SPEC + 'columns.group = "forum"', POSTS, "either columns.attributes or columns.group"),
        (SPEC + 'strength = 0.9\nsplits.train = "a"', POSTS, r"either `strength` or \[splits\]"),
    ],
)
def test_a_mistake_is_named(text, frame, message):
    with pytest.raises(sb.ShortbenchError, match=message):
        load(text, frame)


def made(texts, backbone):
    roles = ["train"] * 20 + ["test"] * 20
    return sb.make_dataset("mine", texts, N[:40] % 2, split=roles, recipe={"backbone": backbone})


@pytest.mark.slow
def test_a_long_text_is_read_to_its_end_in_pieces(bert):
    folder, states = bert
    start, ends = " ".join("ab" * 150), [" ".join(f"{n:0300}") for n in range(40)]
    data = made([f"{start} {end}" for end in ends], folder)
    expected = [(states(start).mean(0) + states(end).mean(0)) / 2 for end in ends[20:]]
    torch.testing.assert_close(features(data), torch.stack(expected))
    with pytest.warns(UserWarning, match=r"100% of the texts .* 512 tokens.*recipe\.input_size"):
        features(data, finetune=True)


@pytest.mark.slow
@pytest.mark.parametrize("finetune", [False, True])
def test_an_encoder_that_cannot_read_the_language_is_named(bert, finetune):
    data = made([f"อาหาร ดีมาก กาแฟ {n % 10}{'ก' * n}" for n in range(40)], bert[0])
    with pytest.raises(sb.ShortbenchError, match=r"cannot read these texts.*recipe\.backbone"):
        sb.evaluate("erm", data, settings={"recipe.finetune": finetune})


@pytest.mark.slow
def test_an_encoder_with_missing_weights_is_refused(bert):
    shutil.copytree(bert[0], "partial")
    weights = load_file("partial/model.safetensors")
    save_file({k: v for k, v in weights.items() if "key" not in k}, "partial/model.safetensors")
    with pytest.raises(sb.ShortbenchError, match=r"no weights for .*key\.bias"):
        features(load(), backbone="./partial")


@pytest.mark.slow
def test_a_default_prompt_is_in_the_features_and_the_tokens_and_may_change(bert):
    from sentence_transformers import SentenceTransformer

    folder, states = bert
    texts = [f"post {n}" for n in range(40)]
    for prompt in ("topic ", "tone "):
        options = {"prompts": {"usual": prompt}, "default_prompt_name": "usual", "device": "cpu"}
        SentenceTransformer(folder, **options).save("prompted", create_model_card=False)
        data, whole = made(texts, "./prompted"), [prompt + text for text in texts]
        expected = torch.stack([states(text).mean(0) for text in whole[20:]])
        torch.testing.assert_close(features(data), expected)
        tokens = features(data, finetune=True)
        assert torch.equal(tokens, features(made(whole, folder), finetune=True))
