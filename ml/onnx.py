"""Opens ONNX networks for serving."""

import os
from functools import lru_cache
from pathlib import Path

# Its official builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """A session that runs on the calling thread alone, and that many threads may share.

    Requests already run side by side, so a thread pool per network would only fight them for cores.
    """
    # From bytes, since stored files have no ending and a network must not name files beside it.
    return _session(path.read_bytes())


@lru_cache(maxsize=2)  # every `fusion` model holds the same encoder
def _session(network: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
