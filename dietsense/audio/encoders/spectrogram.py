"""Mel-spectrogram plots without a figure per window.

In a borderless `librosa.display.specshow` plot, a pixel's row picks one band and its column one
slice. One figure finds those two maps. After that, a plot is a table look-up.
"""

from importlib.metadata import version

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dietsense.audio.encoders.settings import PAPER_CMAPS, RANGE_DB, FeatureSettings
from dietsense.errors import UsageError
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store


class Plotter:
    """Turns samples into the `side` × `side` images that a network sees."""

    def __init__(self, settings: FeatureSettings, side: int = 224) -> None:
        if not (settings.window and settings.bands and settings.cmap):
            raise UsageError(f"{settings.net} does not work on plots.")
        self.rate = settings.sample_rate
        self.htk = settings.mel == "htk"
        self.window = round(settings.window * self.rate)
        self.hop = round(settings.step * self.rate)
        # DeepSpectrum's slice is the power of two above 25 ms. Padding it keeps every band filled.
        self.slice_size = 1 << int(np.ceil(np.log2(0.025 * self.rate)))
        self.fft = self.slice_size * (2 if settings.bands <= 128 and self.rate <= 48_000 else 4)
        self.taper = np.hanning(self.slice_size + 1)[:-1]
        slices = 1 + (self.window - self.slice_size) // (self.slice_size // 2)
        # Importing the libraries that make these takes longer than encoding a clip.
        form = (settings.cmap, settings.bands, slices, side)
        key = settings_hash([*form, self.rate, self.htk, version("librosa"), version("matplotlib")])
        tables = Store.cached("networks", {}).remembered(key, lambda: self._tables(*form))
        self.filters = tables["filters"]
        self.rows = tables["rows"]
        self.columns = tables["columns"]
        self.palette = tables["palette"] if settings.cmap in PAPER_CMAPS else _palette(settings.cmap)

    def windows(self, samples: np.ndarray) -> np.ndarray:
        """Return a (windows, samples) view of every whole window of `samples`. A shorter clip is padded to one."""
        padded = np.pad(samples, (0, max(0, self.window - len(samples))))
        return sliding_window_view(padded, self.window)[:: self.hop]

    def decibels(self, windows: np.ndarray) -> np.ndarray:
        """Return the (windows, bands, slices) Mel power of `windows`, in dB below each one's peak, down to -80."""
        slices = sliding_window_view(windows, self.slice_size, axis=-1)[:, :: self.slice_size // 2]
        power = np.abs(np.fft.rfft(slices * self.taper, self.fft)) ** 2
        level = 10 * np.log10(np.maximum(self.filters @ power.transpose(0, 2, 1), 1e-10))
        return np.maximum(level - level.max(axis=(1, 2), keepdims=True), -RANGE_DB)

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """Return the plots of `windows` with each slice one pixel wide, as (windows, side, slices, 3) bytes."""
        level = self.decibels(windows)
        level -= level.min(axis=(1, 2), keepdims=True)
        level /= np.maximum(level.max(axis=(1, 2), keepdims=True), 1e-30)
        shades = np.minimum((level * len(self.palette)).astype(np.intp), len(self.palette) - 1)
        return self.palette.take(shades.take(self.rows, axis=1), axis=0)

    def images(self, windows: np.ndarray) -> np.ndarray:
        """Return the plots of the (windows, samples) `windows`, as (windows, side, side, 3) bytes."""
        return self.cells(windows).take(self.columns, axis=2)

    def _tables(self, cmap: str, bands: int, slices: int, side: int) -> Arrays:
        """For the pixel maps, plot each cell in a colour that spells its index, and read the indices back."""
        import librosa
        import matplotlib
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.colors import ListedColormap, NoNorm
        from matplotlib.figure import Figure

        index = np.arange(bands * slices)
        spelling = ListedColormap(np.stack([index >> 16, index >> 8 & 255, index & 255], axis=1) / 255)
        with matplotlib.rc_context({"pcolormesh.snap": True, "path.snap": True, "figure.autolayout": False}):
            figure = Figure(figsize=(1, 1), dpi=side)
            canvas = FigureCanvasAgg(figure)
            axes = figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            librosa.display.specshow(
                index.reshape(bands, slices), sr=self.rate, y_axis="mel", htk=self.htk,
                cmap=spelling, norm=NoNorm(), ax=axes,
            )  # fmt: skip
            canvas.draw()
        cell = np.asarray(canvas.buffer_rgba())[..., :3].astype(np.intp) @ [1 << 16, 1 << 8, 1]
        tables = {
            "filters": librosa.filters.mel(sr=self.rate, n_fft=self.fft, n_mels=bands, htk=self.htk),
            "rows": cell[:, side // 2] // slices,
            "columns": cell[side // 2] % slices,
        }
        if cmap in PAPER_CMAPS:  # another name may mean other colours in the next program
            tables["palette"] = _palette(cmap)
        return tables


def _palette(cmap: str) -> np.ndarray:
    """(shades, 3) bytes. A program may register a colour map of its own under any name but the built-in ones."""
    import matplotlib

    colours = matplotlib.colormaps[cmap]
    return np.floor(colours(np.arange(colours.N))[:, :3] * 255 + 0.5).astype(np.uint8)
