"""NumPy's .npy. Only its header goes through NumPy, so nothing is ever unpickled."""

from io import BytesIO
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from ml.capture import CaptureOptions
from ml.errors import InputError
from ml.readers.iq.array import as_stream, stored_array
from ml.readers.iq.stream import Stream
from ml.readers.span import Span

MAX_HEADER_BYTES = 1 << 14


def open_npy(span: Span, options: CaptureOptions) -> Stream:
    file = BytesIO(span.read(0, MAX_HEADER_BYTES))
    try:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError("The .npy header is damaged. Save the array again.") from error

    number, parts = dtype, 1
    if dtype.kind == "c":
        number, parts = np.dtype(f"{dtype.str[0]}f{dtype.itemsize // 2}"), 2
    elif (
        len(dtype.names or ()) == 2
        and dtype[0] == dtype[1]
        and dtype.itemsize == 2 * dtype[0].itemsize
    ):
        number, parts = dtype[0], 2
    if number.kind not in "iuf" or number.itemsize > 8:
        raise InputError(
            f"The .npy holds {dtype}, not samples. Save a complex64 array with numpy.save."
        )
    shape = shape[::-1] if fortran_order else shape
    array = stored_array(span.part(file.tell()), number, shape, parts)
    return as_stream(array, "npy", options, known_real=False)
