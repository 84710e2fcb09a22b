"""What people call the kinds of signal. Figures, pages and reports share these words."""

INTERFERENCE = {
    "none": "No interference",
    "cw": "CW tone",
    "wgn": "Gaussian noise",
    "bpsk": "BPSK",
    "sweep": "Swept tone",
    "pulse": "Pulses",
    "fsk": "FSK",
    "ofdm": "OFDM",
    "fm": "Analogue video",
    "chirp": "Chirp packets",
    "psk": "PSK",
    "unknown": "Unknown type",
}


def in_words(kind: str) -> str:
    """A user's own label stands as it is."""
    return INTERFERENCE.get(kind, kind)
