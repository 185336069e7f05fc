"""Downloading one file of a collection from the Hugging Face Hub, at its pinned revision."""

from collections.abc import Iterator
from pathlib import Path

from shortbench.sources.catalog import Collection
from shortbench.support.console import note
from shortbench.support.errors import ShortbenchError

_OR_LOCAL = "or give local copies with --sources DIR"


def download(collection: Collection, split: str, folder: Path, *, again: bool = False) -> Path:
    """The split's Parquet file: the one in `folder`, unless there is none or `again` is set.

    `load_dataset` would fetch every split, and serve another revision when the Hub is away.
    """
    import huggingface_hub as hub

    repo, file, revision = collection.repo, collection.hub_file(split), collection.revision
    kept = hub.try_to_load_from_cache(repo, file, folder, revision, repo_type="dataset")
    if isinstance(kept, str) and not again:
        return Path(kept)

    url = hub.hf_hub_url(repo, file, repo_type="dataset", revision=revision)
    folder.mkdir(parents=True, exist_ok=True)
    size = None
    try:
        # Asking first fails at once and with the true cause; the download would retry for long.
        size = hub.get_hf_file_metadata(url).size or 0
        note(f"Downloading {repo}, {split} split ({size / 1e6:.1f} MB)")
        return Path(
            hub.hf_hub_download(
                repo,
                file,
                repo_type="dataset",
                revision=revision,
                cache_dir=folder,
                force_download=again,
            )
        )
    except Exception as error:  # the client raises its own, its HTTP library's and the system's
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise  # the disk, not the network
        cause = _explain(error, started=size is not None)
        raise ShortbenchError(f"Cannot download {url}: {cause}, {_OR_LOCAL}.") from error


def _explain(error: BaseException, *, started: bool) -> str:
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

    chain = list(_causes(error))
    for cause in chain:
        if isinstance(cause, OfflineModeIsEnabled):
            return "HF_HUB_OFFLINE is set, and the file is not in the cache. Unset it"
        if isinstance(cause, HfHubHTTPError):
            return _explain_status(cause.response.status_code)
    detail = str(chain[-1]).splitlines()[0].rstrip(".") if str(chain[-1]) else repr(chain[-1])
    if started:
        return f"the download was cut short ({detail}). Run the command again"
    return f"the Hub cannot be reached ({detail}). Check the connection and HF_ENDPOINT"


def _explain_status(status: int) -> str:
    if status == 404:
        return "the Hub has no such file at that revision (404). Check HF_ENDPOINT if you set it"
    if status in (401, 403):
        return f"access was refused ({status}). Check HF_TOKEN and any proxy"
    return f"the Hub answered with status {status}. Try again later"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
