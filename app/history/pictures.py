"""Pictures of the capture behind a stored assessment, drawn when they are asked for."""

from app.captures import service as captures
from app.core.context import Context
from app.core.errors import NotFoundError
from app.history import predictions
from emigauge.schemas.pictures import MOST_PICTURED, PictureQuery, View
from ml.capture import IqCapture
from ml.errors import InputError
from ml.link.types import InterfererEstimate

_USUAL_SAMPLES = 4096  # too few to show a packet link's hops


def draw(ctx: Context, prediction_id: str, view: View, wanted: PictureQuery) -> bytes:
    from ml.plots import capture as plots
    from ml.plots.style import to_png

    prediction = predictions.get(ctx, prediction_id)
    if prediction.capture_id is None:
        raise NotFoundError(
            "This prediction has no capture to draw. Choose an assessment of one capture."
        )
    recording = captures.open_stored(ctx, prediction.capture_id)
    answer, rate_hz = prediction.model_extra or {}, recording.sample_rate_hz
    leading_s = answer.get("window_start_s") or 0.0
    start = round((leading_s if wanted.start_s is None else wanted.start_s) * rate_hz)
    if start >= recording.sample_count:
        raise InputError(
            f"The capture ends at {recording.sample_count / rate_hz:g} s. Lower `start_s`."
        )
    channels_hz = [channel["offset_hz"] for channel in answer.get("channels", ())]
    usual = MOST_PICTURED if channels_hz else _USUAL_SAMPLES
    count = min(wanted.sample_count or usual, recording.sample_count)
    start = min(start, recording.sample_count - count)
    capture = IqCapture(recording.read(start, count), rate_hz)

    # Interferers were measured in the leading window, and may be elsewhere at other times.
    measured = [answer.get("interferer"), *answer.get("other_interferers", ())]
    is_leading = 0 <= round(leading_s * rate_hz) - start < count
    interferers = [InterfererEstimate(**found) for found in measured if found and is_leading]
    match view:
        case "spectrogram":
            return to_png(
                plots.spectrogram_figure(capture, start / rate_hz, interferers, channels_hz)
            )
        case "spectrum":
            return to_png(plots.spectrum_figure(capture, interferers))
        case "constellation":
            return to_png(plots.constellation_figure(capture))
