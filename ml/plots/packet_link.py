"""What a `packet` model has learned of its link."""

from matplotlib.figure import Figure

from ml.link.packet.profile import LinkProfile
from ml.plots.style import COLOURS, MUTED, frequency_unit, new_figure
from ml.plots.words import in_words


def packet_link_figure(link: LinkProfile) -> Figure:
    figure, (axes,) = new_figure(size_in=(6.4, 2.6))
    hz, unit = frequency_unit(link.sample_rate_hz)
    for channels_hz, colour, label in (
        (link.channels_hz, COLOURS[0], "Seen in the clean captures"),
        (link.unseen_channels_hz, MUTED, "On the same grid, not seen"),
    ):
        if channels_hz:
            centres = [channel_hz / hz for channel_hz in channels_hz]
            axes.bar(centres, 1, link.bandwidth_hz / hz, color=colour, ec="white", label=label)
    axes.set(
        title=f"{in_words(link.waveform)}, {link.bandwidth_hz / 1e3:,.0f} kHz wide: "
        f"packets of {link.packet_s * 1e3:.3g} ms, on {link.duty_cycle:.0%} of the time",
        xlabel=f"Offset from centre ({unit})",
        xlim=(-link.sample_rate_hz / 2 / hz, link.sample_rate_hz / 2 / hz),
        ylim=(0, 1.35),
        yticks=[],
    )
    axes.legend(loc="upper center", ncols=2, frameon=False, fontsize=9)
    return figure
