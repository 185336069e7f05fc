"""Inputs that are sounds. A model gets statistics of their log-mel spectrograms."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shortbench.data.inputs import Index, on_cpu
from shortbench.data.kinds.base import Encoder, Exported, Origin, for_each
from shortbench.data.kinds.files import FileInputs
from shortbench.models.recipe import Recipe
from shortbench.support.console import warn
from shortbench.support.errors import UnreadableError

if TYPE_CHECKING:
    from shortbench.data.preparing.preparation import Preparation

_BANDS, _SLICES, _SECONDS = 32, 8, 20
_MOST_SECONDS = 1024
"""The largest `input_size` of a recipe."""
_HIGHEST_RATE = 16_000
_SILENCE = 1e-10
_FEATURES_FOLDER = "log-mel-1"
"""In the cache. Raise its number when an edit changes the features."""


class Wave(np.ndarray[Any, np.dtype[np.float32]]):
    """The samples of one sound, in one channel, with their `rate` in hertz."""

    rate: int

    def __array_finalize__(self, source: Any) -> None:
        self.rate = getattr(source, "rate", 0)


def samples_and_rate(value: Any) -> tuple[Any, int] | None:
    """Reads a sound that is in memory: a `Wave`, a pair, or a cell of the library `datasets`."""
    if isinstance(value, Wave):
        return value, value.rate
    if isinstance(value, Mapping) and "sampling_rate" in value and "array" in value:
        return value["array"], value["sampling_rate"]
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Real)
    return (value[0], int(value[1])) if is_pair and np.ndim(value[0]) else None


@dataclass(frozen=True, eq=False)
class SoundInputs(FileInputs):
    rate: int | None = None
    """All sounds are resampled to it. With None, each keeps its own."""

    kind = "sounds"
    column = "audio"
    hub_task = "audio-classification"
    suffixes = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au")
    scales_each_feature = True
    rows_at_once = 32

    @classmethod
    def _written(cls, value: Any, row: int, origin: Origin) -> Path:
        from scipy.io import wavfile  # libsndfile would write the time into a file of floats

        sound = samples_and_rate(value)
        if sound is None or sound[1] <= 0 or origin.scratch is None:
            raise cls._not_one(value, row, origin)
        samples = np.squeeze(sound[0])
        if samples.ndim != 1 or not (samples.dtype.kind == "f" or samples.dtype == np.int16):
            raise UnreadableError(
                f"{origin.place(row)} has samples of {samples.dtype} {list(samples.shape)}. Give "
                "one channel of floats or of int16, or a file."
            )
        file = origin.scratch / f"{row}.wav"
        wavfile.write(
            file, sound[1], samples.astype("f4") if samples.dtype.kind == "f" else samples
        )
        return file

    @classmethod
    def _decode(cls, file: Path) -> object:
        return read_wave(file)

    def raw(self, index: Index) -> Any:
        return for_each(self.items[on_cpu(index)], partial(read_wave, rate=self.rate))

    def exported(self) -> Exported:
        import datasets

        return Exported(datasets.Audio(decode=False), self.packed())

    def shown(self, row: int) -> Tensor:
        """Returns its spectrogram as a square, with the lowest band at the bottom."""
        wave = read_wave(self.items[row], seconds=_SECONDS)
        bands = log_mel(wave).flip(0)[None, None]
        square = torch.nn.functional.interpolate(bands, (4 * _BANDS, 4 * _BANDS), mode="area")[0]
        return (square - square.min()) / (square.max() - square.min() + _SILENCE)

    def usual_fields(self, recipe: Recipe) -> dict[str, Any]:
        import soundfile

        longest = math.ceil(max(soundfile.info(file).duration for file in self.items))
        if longest > _MOST_SECONDS:
            warn(
                f"Only the first {_MOST_SECONDS:,} seconds of a sound are used, and the longest "
                f"lasts {longest:,}. Cut long recordings into pieces, and give `units`."
            )
        seconds = min(longest, _MOST_SECONDS) if longest > _SECONDS else None
        return {"recipe": recipe.replace(input_size=seconds)}

    def learn(self, how: "Preparation") -> dict[str, Any]:
        import soundfile

        commonest = min(statistics.multimode(soundfile.info(f).samplerate for f in self.items))
        return {"rate": commonest if how.raw else min(commonest, _HIGHEST_RATE)}

    def like_training(self, how: "Preparation") -> Self:
        return replace(self, rate=how.learnt["rate"])

    def encoder(self, how: "Preparation", device: torch.device) -> Encoder:
        rate, seconds = how.learnt["rate"], how.recipe.input_size or _SECONDS

        def load() -> Callable[[SoundInputs], Tensor]:
            read = partial(read_wave, rate=rate, seconds=seconds)
            return lambda sounds: torch.stack([summary(log_mel(read(f))) for f in sounds.items])

        return Encoder("log-mel spectrograms", _FEATURES_FOLDER, f"{rate} {seconds}", load)


def read_wave(file: Path, rate: int | None = None, seconds: int | None = None) -> Wave:
    """Returns the mean of a file's channels, at `rate`, for its first `seconds`."""
    import soundfile
    from scipy.signal import resample_poly

    try:
        with soundfile.SoundFile(file) as sound:
            own_rate = sound.samplerate
            channels = sound.read(seconds * own_rate if seconds else -1, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise UnreadableError(f"Cannot read the sound {file}: {error.error_string}") from error
    if not channels.size or not np.isfinite(channels).all():
        raise UnreadableError(f"The sound {file} is empty, or has a NaN or an infinite sample.")
    samples: NDArray[np.float32] = channels.mean(1)
    if rate not in (None, own_rate):
        samples = resample_poly(samples, rate, own_rate)
    wave = samples.view(Wave)
    wave.rate = rate or own_rate
    return wave


def log_mel(wave: Wave) -> Tensor:
    """Returns [bands, frames]. Frames overlap by half, and last 32 ms, or 256 samples if longer."""
    size = max(round(0.032 * wave.rate), 256)
    samples = torch.tensor(np.pad(wave, (0, max(_SLICES * size - len(wave), 0))))
    window = torch.hann_window(size)
    spectrum = torch.stft(
        samples, size, size // 2, window=window, center=False, return_complex=True
    )
    return (_mel_filters(size, wave.rate) @ spectrum.abs().square() + _SILENCE).log()


def summary(bands: Tensor) -> Tensor:
    """Returns each band's mean, deviation and mean change, and its mean in each slice of time."""
    slices = [part.mean(1) for part in bands.tensor_split(_SLICES, dim=1)]
    return torch.cat([bands.mean(1), bands.std(1), bands.diff(dim=1).abs().mean(1), *slices])


@cache
def _mel_filters(size: int, rate: int) -> Tensor:
    from transformers.audio_utils import mel_filter_bank

    return torch.tensor(mel_filter_bank(size // 2 + 1, _BANDS, 0, rate / 2, rate).T).float()
