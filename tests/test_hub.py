"""The real Hub client, against a stand-in on loopback."""

import errno
import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from base64 import b64decode
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet
import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import DatasetCard, HfApi, constants, file_download

import fake_photos
import fakes
import shortbench as sb
from fake_posts import save_tiny_bert, small_draw, write_posts
from installing import install
from shortbench.data.registry import DATASETS, find_dataset
from shortbench.data.sources import archives, parquet
from shortbench.data.sources.albums import ALBUMS
from shortbench.data.sources.collections import COLLECTIONS
from shortbench.data.sources.loading import download_again
from shortbench.models.backbones import backbone, from_sentence_transformers, from_timm
from shortbench.models.backbones.from_timm import PINNED
from shortbench.support.remembering import read_again
from toy import in_turn

DIGITS = sb.Source(collection="mnist", split="test", classes=(0, 1))


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        if found := re.match(r"/api/(?:datasets|models)/(.+)/(revision|tree)/", self.path):
            return self.describe(*found.groups())
        content, faults = self.answer(), self.server.faults
        self.server.fetched.append(self.path)
        self.wfile.write(faults.pop(0)(content) if faults else content)
        return None

    def describe(self, repo, what):
        """Just enough of the API to download a whole repository."""
        root = self.server.root / repo
        files = {f.relative_to(root).as_posix(): f for f in root.rglob("*") if f.is_file()}
        reply = {"id": repo, "sha": self.server.main, "siblings": [{"rfilename": f} for f in files]}
        if what == "tree":
            reply = [
                {"type": "file", "path": name, "size": file.stat().st_size, "oid": "0" * 40}
                for name, file in files.items()
            ]
        self.send_response(200 if files else 404)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_POST(self):
        """Just enough of the API for an upload."""
        body, reply = self.rfile.read(int(self.headers["Content-Length"])), {}
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            reply = {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in files]}
        elif found := re.fullmatch("/api/datasets/(.+)/commit/main", self.path):
            for line in map(json.loads, body.splitlines()[1:]):
                path, content = line["value"]["path"], b64decode(line["value"]["content"])
                fakes.write(self.server.root / found[1] / path, content)
            url = f"{self.server.endpoint}/datasets/{found[1]}/commit/{self.server.main}"
            reply = {"commitUrl": url, "commitOid": self.server.main}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def answer(self):
        repo, revision, file = re.fullmatch(
            r"(?:/datasets)?/(.+)/resolve/(\w+)/(.+)", unquote(self.path)
        ).groups()
        revision = self.server.main if revision == "main" else revision
        pinned = revision in {
            self.server.main,
            *(c.revision for c in [*COLLECTIONS.values(), *ALBUMS.values()]),
        }
        status = self.server.status if pinned or revision in PINNED.values() else 404
        status = self.server.statuses.pop(0) if self.server.statuses else status
        absent = status == 200 and not (self.server.root / repo / file).is_file()
        status = 404 if absent else status
        content = (self.server.root / repo / file).read_bytes() if status == 200 else b""
        self.send_response(status)
        if absent:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", revision)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


def point_client_at(monkeypatch, endpoint):
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)


@pytest.fixture
def hub(fake_sources, cache, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.root, server.status, server.faults, server.fetched = fake_sources, 200, [], []
    server.main, server.statuses = "a" * 40, []
    monkeypatch.setattr(file_download.time, "sleep", lambda _: None)  # between its retries
    server.endpoint = f"http://127.0.0.1:{server.server_port}"
    point_client_at(monkeypatch, server.endpoint)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def pinned(fake_sources):
    fingerprint = fakes.load_afresh({"it": DIGITS}, fake_sources).images["it"].fingerprint
    return {"it": DIGITS.model_copy(update={"fingerprint": fingerprint})}


@pytest.mark.slow
def test_download_takes_only_what_is_needed_then_works_offline(hub, process, fake_sources):
    done = process("download", "mnist_cifar", HF_ENDPOINT=hub.endpoint)
    assert "Downloading ylecun/mnist, mnist/train-" in done.stderr
    assert {path.split("/", 6)[-1] for path in hub.fetched} == {
        "mnist/train-00000-of-00001.parquet",
        "mnist/test-00000-of-00001.parquet",
        "plain_text/test-00000-of-00001.parquet",
    }
    hub.status = 500
    with pytest.warns(UserWarning, match="not the pinned"):
        from_hub, local = (sb.get_dataset("mnist_cifar", sources=s) for s in (None, fake_sources))
    assert from_hub.fingerprint == local.fingerprint


def test_a_damaged_cache_is_rebuilt_without_the_network(hub, pinned, cache):
    fakes.load_afresh(pinned, None)
    hub.status = 500
    for file in cache.glob("arrays/*.safetensors"):
        file.write_bytes(b"?")
    with pytest.warns(UserWarning, match="damaged"):
        assert fakes.load_afresh(pinned, None).canonical
    assert len(hub.fetched) == 1


@pytest.mark.parametrize(
    ("status", "cause"),
    [(404, r"no such file.*\(404\)"), (403, r"refused \(403\)"), (503, "status 503")],
)
def test_a_status_is_reported_as_itself(hub, pinned, status, cause):
    hub.status = status
    with pytest.raises(sb.ShortbenchError, match=f"{cause}.*--sources"):
        fakes.load_afresh(pinned, None)


def test_no_network(cache, pinned, monkeypatch):
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        point_client_at(monkeypatch, f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(sb.ShortbenchError, match=r"cannot be reached.*refused.*--sources"):
            fakes.load_afresh(pinned, None)


def test_offline_mode(hub, pinned, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(sb.ShortbenchError, match="HF_HUB_OFFLINE is set"):
        fakes.load_afresh(pinned, None)


def test_a_cut_download_is_named_and_the_next_try_works(hub, pinned):
    hub.faults = [lambda content: content[:100]] * 50
    with pytest.raises(sb.ShortbenchError, match=r"cut short.*again"):
        fakes.load_afresh(pinned, None)
    hub.faults = []
    assert fakes.load_afresh(pinned, None).canonical


def test_corrupt_bytes_of_the_right_length_are_fetched_again(hub, pinned):
    hub.faults = [lambda content: content[::-1]]
    assert fakes.load_afresh(pinned, None).canonical
    assert len(hub.fetched) == 2


def test_bytes_that_stay_corrupt_are_an_error_and_are_not_kept(hub, pinned):
    hub.faults = [lambda content: content[::-1]] * 2
    with pytest.raises(sb.ShortbenchError, match="arrived damaged twice"):
        fakes.load_afresh(pinned, None)
    assert fakes.load_afresh(pinned, None).canonical


def test_a_disk_that_fills_is_not_blamed_on_the_network(hub, pinned, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(file_download, "http_get", full)
    with pytest.raises(sb.ShortbenchError, match=r"is full.*SHORTBENCH_CACHE"):
        fakes.load_afresh(pinned, None)


def test_an_uploaded_export_follows_its_branch_and_works_offline(hub, cli, tmp_path):
    hub.root = tmp_path / "first"
    cli("export", "toy", "exported")
    HfApi(hub.endpoint, token=False).upload_folder(
        repo_id="lab/toy", folder_path="exported", repo_type="dataset"
    )
    expected = sb.evaluate("erm", "toy").runs[0].metrics
    assert sb.evaluate("erm", "hf://lab/toy", out="other").runs[0].metrics == expected

    hub.root, hub.main = tmp_path / "second", "b" * 40
    cli("export", "toy", hub.root / "lab/toy", "--data-seed", 1)
    assert sb.get_dataset("hf://lab/toy").seed == 1

    hub.status = 503
    assert sb.get_dataset(f"hf://lab/toy@{'a' * 40}").seed == 0
    with pytest.warns(UserWarning, match="may be out of date"):
        assert sb.get_dataset("hf://lab/toy").seed == 1


@pytest.mark.slow
def test_a_scaffolded_dataset_gives_the_same_scores_from_the_hub_without_its_plugin(
    hub, cli, process, tmp_path, monkeypatch
):
    monkeypatch.setattr("shortbench.runs.workers._in_workers", in_turn)
    cli("new-dataset", "my_data")
    site = install("./shortbench-my-data", "site")
    own_tests = [sys.executable, "-m", "pytest", "-q", "shortbench-my-data"]
    subprocess.run(own_tests, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert "my_data" not in cli("list", "datasets").out
    monkeypatch.syspath_prepend(site)  # for this process alone
    benchmark = ["benchmark", "--method", "group_dro", "--seeds", 2, "--jobs", 1, "--json"]
    expected = json.loads(cli(*benchmark, "--dataset", "my_data").out)
    assert expected["against_erm"]["mean"] > 0

    hub.root = tmp_path / "hub"
    cli("export", "my_data", hub.root / "lab/mine")
    card = DatasetCard.load(hub.root / "lab/mine/README.md")
    assert (card.data.license, len(card.data.configs)) == ("cc-by-4.0", 10)
    assert "Alpaydin" in card.text
    from_hub = ["--dataset", "hf://lab/mine", "--out", "other"]
    found = json.loads(process(*benchmark, *from_hub, HF_ENDPOINT=hub.endpoint).stdout)
    assert found["tasks"] == expected["tasks"]


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
@pytest.mark.parametrize("name", ["pacs", "waterbirds", "utkface", "celeba", "civilcomments"])
def test_photographs_and_texts_come_from_the_hub(hub, name, fake_sources, tmp_path):
    hub.root = write_posts(fake_photos.write_hub_layouts(tmp_path / "hub"))
    hub.faults, small = [lambda content: content[::-1]], small_draw(find_dataset(name).spec)
    expected = sb.get_dataset(name, sources=fake_sources, **small).fingerprint
    assert sb.get_dataset(name, **small).fingerprint == expected
    assert sb.get_dataset(name, sources=hub.root, **small).fingerprint == expected


def pin_to_the_made_up_posts(monkeypatch, name, **pins):
    family = find_dataset(name)
    sources = {"pool": family.spec.sources["pool"].model_copy(update=pins)}
    spec = family.spec.model_copy(update={"sources": sources})
    monkeypatch.setitem(DATASETS._items, name, {1: replace(family, spec=spec)})


def test_texts_are_fetched_once_and_each_failure_is_named(hub, monkeypatch):
    pin_to_the_made_up_posts(monkeypatch, "civilcomments", counts=(48, 12, 12))
    for hub.status, cause in ((403, r"refused \(403\)"), (404, r"no such file.*\(404\)")):
        with pytest.raises(sb.ShortbenchError, match=cause):
            sb.get_dataset("civilcomments")
    hub.status = 200
    first = sb.get_dataset("civilcomments")
    hub.status = 500
    assert sb.get_dataset("civilcomments").fingerprint == first.fingerprint
    assert len(hub.fetched) == 1


def test_edos_comes_as_one_file_which_is_fetched_again_if_it_is_damaged(hub, monkeypatch):
    url = f"{hub.endpoint}/datasets/edos/resolve/main/data/edos_labelled_aggregated.csv"
    monkeypatch.setitem(ALBUMS, "edos", replace(ALBUMS["edos"], url=url))
    pin_to_the_made_up_posts(monkeypatch, "edos", fingerprint=None, counts=(28, 28))
    small = small_draw(find_dataset("edos").spec)
    hub.statuses = [404] * 3
    with pytest.raises(sb.ShortbenchError, match="404"):
        sb.get_dataset("edos", **small)
    hub.faults = [lambda content: content[::-1]]
    assert sb.get_dataset("edos", **small).canonical
    hub.status = 500
    assert sb.get_dataset("edos", **small).canonical


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
def test_bar_comes_as_an_archive(hub, fake_sources, tmp_path, monkeypatch):
    hub.root = tmp_path / "files"
    shutil.make_archive(hub.root / "lab/bar/all", "zip", fake_sources, "BAR")
    url = f"{hub.endpoint}/datasets/lab/bar/resolve/main/all.zip"
    monkeypatch.setitem(ALBUMS, "bar", replace(ALBUMS["bar"], url=url))
    hub.faults = [lambda content: content[:100]] * 3
    with pytest.raises(sb.ShortbenchError, match=r"Cannot download .*--sources DIR"):
        sb.get_dataset("bar")
    hub.statuses = [429]
    assert (
        sb.get_dataset("bar").fingerprint == sb.get_dataset("bar", sources=fake_sources).fingerprint
    )


def test_a_users_own_repository(hub, tmp_path):
    hub.root = fake_photos.write_hub_layouts(tmp_path / "hub")
    spec = tmp_path / "mine.toml"
    spec.write_text('name = "mine"\nimages = "hf://grodino/waterbirds"\ncolumns.group = "place"')
    data = sb.get_dataset(str(spec))
    assert [len(data.split(name)) for name in data.spec.splits] == [14, 8, 8]
    spec.write_text('name = "mine"\nimages = "hf://nobody/nothing"')
    with pytest.raises(sb.ShortbenchError, match="404"):
        sb.get_dataset(str(spec))


def test_a_busy_hub_is_asked_again(hub, pinned):
    hub.statuses = [429, 429, 503]
    assert fakes.load_afresh(pinned, None).canonical


@pytest.fixture
def weights(hub, tmp_path, monkeypatch):
    """Those of a tiny backbone, which the stand-in serves as if a release had pinned them."""
    name, hub.root = fake_photos.BACKBONE, tmp_path / "hub"
    state = timm.create_model(name).state_dict()
    fakes.write(hub.root / f"timm/{name}/model.safetensors", safetensors.torch.save(state))
    monkeypatch.setitem(PINNED, name, "c" * 40)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf"))
    from_timm._published.cache_clear()
    yield state
    from_timm._published.cache_clear()


def test_download_takes_the_pinned_backbone_for_a_node_without_a_network(hub, weights, cli):
    settings = ("--set", f"recipe.backbone={fake_photos.BACKBONE}")
    cli("download", "toy", *settings)
    assert hub.fetched == [f"/timm/{fake_photos.BACKBONE}/resolve/{'c' * 40}/model.safetensors"]
    hub.status = 500
    from_timm._published.cache_clear()
    cli("evaluate", "--method", "erm", "--dataset", "toy", *settings)


@pytest.mark.parametrize(
    "fault", [lambda b: b[::-1], lambda b: b[:-1] + b"!"], ids=["all", "a bit"]
)
def test_damaged_weights_are_called_so_and_fetched_again(hub, weights, fault):
    hub.faults = [fault] * 3
    with pytest.raises(sb.ShortbenchError, match="arrived damaged twice"):
        from_timm.weights(fake_photos.BACKBONE)
    hub.faults = []
    found = from_timm.weights(fake_photos.BACKBONE)
    assert all(torch.equal(found[key], weights[key]) for key in found)


@pytest.mark.slow
def test_the_pinned_encoder_of_texts_is_fetched_once(hub, tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer

    name, hub.root = from_sentence_transformers.DEFAULT_ENCODER, tmp_path / "hub"
    hub.main = from_sentence_transformers.PINNED[name]
    save_tiny_bert("plain")
    SentenceTransformer("plain", device="cpu").save(str(hub.root / name), create_model_card=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf"))

    def encode():
        read_again()
        return backbone.text_encoder(name).eval()(["some words"])

    first = encode()
    assert f"/{name}/resolve/{hub.main}/model.safetensors" in hub.fetched
    hub.statuses = [500]
    assert torch.equal(encode(), first)
    assert hub.statuses == [500]  # nothing has asked
    read_again()


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
def test_other_data_is_fetched_twice_in_all_and_download_fetches_it_again(
    hub, monkeypatch, cli, tmp_path
):
    pin_to_the_made_up_posts(monkeypatch, "civilcomments", counts=(48, 12, 12))
    hub.root = write_posts(tmp_path / "hub", sizes=(47, 12, 12))
    for _ in range(3):
        with pytest.warns(UserWarning, match=r"counts \(47, 12, 12\) by split, and not \(48"):
            assert not sb.get_dataset("civilcomments").canonical
    assert len(hub.fetched) == 2
    write_posts(hub.root)
    monkeypatch.setattr(backbone, "fetch", lambda _: None)
    assert "non-canonical" not in cli("download", "civilcomments").out
    assert sb.get_dataset("civilcomments").canonical


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
def test_download_replaces_small_images_that_are_not_the_pinned_ones(hub, pinned, tmp_path):
    right, hub.root = hub.root, shutil.copytree(hub.root / "ylecun", tmp_path / "hub/ylecun").parent
    for file in hub.root.rglob("*.parquet"):
        pyarrow.parquet.write_table(pyarrow.parquet.read_table(file).slice(25), file)
    assert not fakes.load_afresh(pinned, None).canonical
    hub.root = right
    assert not fakes.load_afresh(pinned, None).canonical
    download_again(pinned, None)
    assert fakes.load_afresh(pinned, None).canonical


@pytest.mark.filterwarnings("ignore:.*not the pinned ones")
def test_a_table_of_images_is_unpacked_once_unless_a_file_is_damaged(cache, tmp_path, monkeypatch):
    root, unpacked = fake_photos.write_hub_layouts(tmp_path / "hub"), []
    first, unpack = sb.get_dataset("celeba", sources=root), parquet._unpacked
    monkeypatch.setattr(parquet, "_unpacked", lambda cell: unpacked.append(1) or unpack(cell))
    assert (sb.get_dataset("celeba", sources=root).fingerprint, unpacked) == (first.fingerprint, [])
    first.split("test").content.items[0].write_bytes(b"?")
    assert sb.get_dataset("celeba", sources=root).fingerprint == first.fingerprint


def test_a_tar_is_unpacked_inside_its_folder_without_pythons_filter(cache, monkeypatch):
    with tarfile.open("faces.tar.gz", "w:gz") as archive:
        for name in ("faces/a.jpg", "../outside.jpg"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # before Python 3.11.4 it has no `filter`
    folder = archives.unpacked(Path("faces.tar.gz"))
    assert list(cache.rglob("*.jpg")) == [folder / "faces/a.jpg"]
