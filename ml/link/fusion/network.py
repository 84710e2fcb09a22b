"""The encoder: four small convolutional branches over a window's measured structure."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ml.dsp.structure import SCALARS
from ml.link.fusion.layout import BAND_BINS, EDGE_BINS, EMBEDDING, KINDS, LINKS, PLACES, QUANTITIES

# The size of a notable error in each of QUANTITIES.
QUANTITY_UNITS = (6.0, 2.0, 4.0, 0.3)
_PLACES = BAND_BINS // 2  # along the band, after the first stride


def _block(inputs: int, outputs: int, size: tuple[int, int], stride: tuple[int, int]) -> nn.Module:
    padding = ((size[0] - stride[0] + 1) // 2, (size[1] - stride[1] + 1) // 2)
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _line(inputs: int, *layers: tuple[int, int, int]) -> nn.Sequential:
    """Layers of (filters, size, stride) along one axis. ONNX Runtime is fastest in 2-D."""
    blocks = []
    for filters, size, stride in layers:
        blocks.append(_block(inputs, filters, (1, size), (1, stride)))
        inputs = filters
    return nn.Sequential(*blocks)


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU())


class EncoderNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(QUANTITY_UNITS))
        self.fine = _line(len(PLACES["band"]), (48, 3, 1), (64, 4, 2))
        self.place = nn.Parameter(torch.zeros(1, 64, 1, _PLACES))
        self.coarse = _line(64, (64, 4, 2), (64, 4, 2))
        self.band = _dense(64 * 16, 128)
        self.cycles = _line(len(PLACES["cycles"]), (32, 4, 2), (48, 4, 4), (64, 4, 2))
        self.lags = _line(len(PLACES["lags"]), (32, 8, 4), (32, 4, 2), (48, 4, 2))
        self.picture = nn.Sequential(
            _block(1, 16, (4, 4), (4, 2)),
            _block(16, 24, (3, 3), (2, 2)),
            _block(24, 32, (3, 3), (2, 2)),
            _block(32, 48, (3, 3), (1, 2)),
        )
        self.scalars = _dense(len(SCALARS), 32)
        self.trunk = nn.Sequential(
            _dense(128 + 64 + 32 + 2 * (64 + 48 + 48), 256), _dense(256, 128)
        )
        self.embed = nn.Sequential(nn.Linear(128, EMBEDDING), nn.BatchNorm1d(EMBEDDING), nn.Tanh())
        self.kind = nn.Linear(EMBEDDING, len(KINDS))
        self.rest = nn.Linear(128, len(LINKS) + len(QUANTITIES))
        self.context = nn.Linear(128, 32)
        self.where = nn.Linear(128, 2 * _PLACES)
        self.near = nn.Conv2d(64, 32, 1)
        self.edges = nn.Conv2d(32, 2 * EDGE_BINS // _PLACES, (1, 3), padding=(0, 1))

    def forward(
        self, band: Tensor, cycles: Tensor, lags: Tensor, spectrogram: Tensor, scalars: Tensor
    ) -> tuple[Tensor, ...]:
        """Returns OUTPUTS, of which `kind`, `link` and `edges` are logits."""
        fine = self.fine(band)
        coarse = self.coarse(fine + self.place)
        found = [self.band(coarse.flatten(1)), coarse.amax((2, 3)), self.scalars(scalars)]
        for branch in (
            self.cycles(cycles),
            self.lags(lags),
            self.picture(spectrogram),
        ):
            found += [branch.amax((2, 3)), branch.mean((2, 3))]
        hidden = self.trunk(torch.cat(found, 1))
        embedding = self.embed(hidden)
        link, quantities = self.rest(hidden).split([len(LINKS), len(QUANTITIES)], 1)

        near = functional.relu(self.near(fine) + self.context(hidden)[:, :, None, None])
        within = self.edges(near).reshape(-1, 2, 4, _PLACES)
        edges = within + self.where(hidden).reshape(-1, 2, 1, _PLACES)
        edges = edges.transpose(2, 3).reshape(-1, 2, EDGE_BINS)
        return embedding, self.kind(embedding), link, quantities * self.units, edges
