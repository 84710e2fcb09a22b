"""The rows of a campaign as the network learns from them."""

from dataclasses import dataclass
from statistics import mode

import numpy as np

from ml.capture import Samples
from ml.errors import InputError
from ml.link.campaign import Campaign
from ml.link.mimt.bars import READINGS, Bar
from ml.link.mimt.images import Images, Painter
from ml.link.mimt.settings import MimtSettings
from ml.link.split import Rows
from ml.link.types import CLEAN, Telemetry

_MOST_WINDOWS_PER_ROW = 16
_SHORTEST_WINDOW = 512


def fit_painter(campaign: Campaign, rows: Rows, settings: MimtSettings) -> Painter:
    """Take the sample rate, the window and the bars' scales from the training rows."""
    labels, size = campaign.labels, settings.image_size
    bars: list[Bar] = []
    if "vpp" in settings.inputs:
        margin_db = np.where(labels.interference == CLEAN, np.inf, labels.margin_db)[rows]
        telemetry = [campaign.telemetry(row) for row in rows]
        for reading in READINGS:
            own_baseline = reading != "snr_db" or settings.snr_baseline == "row"
            if bar := Bar.fit(reading, telemetry, margin_db, own_baseline):
                bars.append(bar)
        if not bars:
            raise InputError(
                "The input vpp needs agc, snr_db or ber, and most rows of this campaign have none. "
                'Train with the setting inputs = ["stft", "ndc"].',
                code="missing_input",
            )
    rate_hz, window = None, settings.window_samples
    if settings.inputs != ("vpp",):
        lengths = np.diff(campaign.starts)[rows]
        rates_hz = campaign.sample_rates_hz[rows][lengths >= _SHORTEST_WINDOW]
        if not len(rates_hz):
            raise InputError(
                f"The spectrogram and the constellation need captures of {_SHORTEST_WINDOW} "
                "samples or more, and this campaign has none. Use the architecture fusion, or the "
                'setting inputs = ["vpp"].',
                code="missing_input",
            )
        rate_hz = mode(rates_hz.tolist())
        usual = lengths[(campaign.sample_rates_hz[rows] == rate_hz) & (lengths >= _SHORTEST_WINDOW)]
        window = min(window, int(np.quantile(usual, 0.02, method="lower")))
    return Painter(
        inputs=settings.inputs,
        image_size=size,
        window_samples=window,
        sample_rate_hz=rate_hz,
        bars=bars,
        stft_samples=3 * size,
        stft_range_db=(-30, 18),
        upright=settings.upright,
        density_radius=round(0.05 * size),
        constellation_reach=2.5 if settings.constellation_scale == "rms" else None,
    )


@dataclass(frozen=True)
class TrainingWindows:
    """Pictures are drawn batch by batch, so memory does not grow with the campaign."""

    painter: Painter
    rows: Rows
    windows: list[list[Samples]]  # per row; views of the dataset's file, unless resampled
    telemetry: list[Telemetry]

    def images(self, chosen: Rows, rng: np.random.Generator | None, augment: bool) -> list[Images]:
        """With `rng`, each row shows any one of its windows; without, its first."""
        analysis = None
        if self.painter.sample_rate_hz is not None:
            options = [self.windows[i] for i in chosen]
            picked = [own[rng.integers(len(own)) if rng else 0] for own in options]
            windows = np.array([vary(w, rng) if rng and augment else w for w in picked])
            analysis = self.painter.analyse(windows)
        return list(self.painter.paint(analysis, [self.telemetry[i] for i in chosen]).values())


def gather(campaign: Campaign, rows: Rows, painter: Painter) -> TrainingWindows:
    """The rows that have every input. The others are those that the model will refuse."""
    needed = [Telemetry._fields.index(name) for name in painter.needed_telemetry]
    rows = rows[np.isfinite(campaign.labels.telemetry[rows][:, needed]).all(1)]
    windows = []
    if (rate_hz := painter.sample_rate_hz) is not None:
        length = painter.window_samples
        windows = [campaign.windows(row, length, rate_hz, _MOST_WINDOWS_PER_ROW) for row in rows]
        rows = rows[np.array([bool(own) for own in windows], bool)]
        windows = [own for own in windows if own]
    if len(rows) < 2:
        raise InputError(
            f"Too few rows have all that the inputs {', '.join(painter.inputs)} need. Record more "
            "runs, choose fewer inputs, or use the architecture fusion.",
            code="missing_input",
        )
    return TrainingWindows(painter, rows, windows, [campaign.telemetry(row) for row in rows])


def vary(window: Samples, rng: np.random.Generator) -> Samples:
    """Another capture with the same labels: at any phase and start, mirrored, or run backwards."""
    window = np.roll(window, rng.integers(len(window)))
    if rng.random() < 0.5:
        window = window[::-1]
    if rng.random() < 0.5:
        window = window.conj()
    return window * np.complex64(np.exp(2j * np.pi * rng.random()))
