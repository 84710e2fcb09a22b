"""The plain ways to serve the link paper's model, which `benchmarks.assessments` compares with.

    uvicorn --factory benchmarks.plain_server:with_torch --workers 2
    uvicorn --factory benchmarks.plain_server:with_onnx --workers 2

POST 4,096 ci16_le samples to /predict. SciPy, Matplotlib and Pillow draw the three pictures. There
is no authentication, and nothing is stored. The weights are untrained, which costs the same.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from fastapi import FastAPI, Request
from matplotlib import colormaps
from PIL import Image
from scipy import ndimage, signal

from ml.link.mimt.network import MimtCnn
from ml.link.mimt.settings import MimtSettings
from ml.onnx import open_session
from ml.onnx_export import export_onnx

PAPER = MimtSettings(preset="paper")
SIDE, RANGE_DB, KINDS = PAPER.image_size, 60, ("cw", "wgn", "bpsk")
BAR_HEIGHTS = (0.3, 0.6, 0.1)
JET = colormaps["jet"]
DISC = (np.add.outer(np.arange(-3, 4) ** 2, np.arange(-3, 4) ** 2) <= 9).astype(float)


def coloured(levels: np.ndarray) -> np.ndarray:
    image = Image.fromarray(JET(levels, bytes=True)[:, :, :3])
    return np.array(image.resize((SIDE, SIDE)))


def bar_chart() -> np.ndarray:
    chart, width = np.full((SIDE, SIDE, 3), 255, np.uint8), SIDE // 3
    for bar, height in enumerate(BAR_HEIGHTS):
        chart[-round(height * SIDE) :, bar * width : (bar + 1) * width, np.arange(3) != bar] = 0
    return chart


def spectrogram(samples: np.ndarray) -> np.ndarray:
    *_, stft = signal.stft(samples, nperseg=128, noverlap=96, return_onesided=False)
    level_db = 20 * np.log10(np.fft.fftshift(np.abs(stft), axes=0) + 1e-9)
    return coloured(1 - np.minimum(level_db.max() - level_db, RANGE_DB) / RANGE_DB)


def constellation(samples: np.ndarray) -> np.ndarray:
    reach = np.abs(samples.view(np.float32)).max()
    counts, *_ = np.histogram2d(samples.real, samples.imag, SIDE, [(-reach, reach)] * 2)
    density = ndimage.convolve(counts, DISC)
    return coloured(density / density.max())


def pictures(body: bytes) -> np.ndarray:
    """(picture, 1, RGB, y, x), in [0, 1]."""
    samples = np.frombuffer(body, "<i2").astype(np.float32).view(np.complex64)
    drawn = np.array([bar_chart(), spectrogram(samples), constellation(samples)])
    return np.moveaxis(drawn, -1, 1)[:, None] / np.float32(255)


def serving(infer: Callable[[np.ndarray], Sequence]) -> FastAPI:
    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Request) -> dict[str, str | float]:
        logits, margin_db = infer(pictures(await request.body()))
        return {"interference": KINDS[int(logits.argmax())], "margin_db": float(margin_db[0])}

    return app


def paper_network() -> MimtCnn:
    torch.set_num_threads(1)  # each of the two processes has one core
    return MimtCnn(PAPER, len(KINDS), mean_db=3, spread_db=2).eval()


def with_torch() -> FastAPI:
    network = paper_network()
    return serving(torch.inference_mode()(lambda images: network(*torch.from_numpy(images))))


def with_onnx() -> FastAPI:
    examples = dict.fromkeys(PAPER.inputs, torch.zeros(1, 3, SIDE, SIDE))
    with TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        export_onnx(paper_network(), examples, ["logits", "margin_db"], path)
        session = open_session(path)
    return serving(lambda images: session.run(None, dict(zip(PAPER.inputs, images, strict=True))))
