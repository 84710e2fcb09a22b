"""The band of its own noise that a receiver's filter leaves in a recording."""

NARROWEST_PASSBAND = 0.55  # of the sample rate
_OFF_CENTRE = 0.02


def may_be_passband(centre: float, width: float) -> bool:
    """Whether a band, in cycles per sample, is wide and lies evenly about the centre."""
    return width > NARROWEST_PASSBAND and abs(centre) < _OFF_CENTRE
