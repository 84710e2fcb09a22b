"""Commands that run the simulators. They need no service."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from emigauge.cli import options
from emigauge.progress import Bars


def _share(help: str) -> Any:
    return typer.Option(min=0, max=1, help=help)


def link(
    target: Annotated[Path, typer.Argument(dir_okay=False, help="The zip to write.")],
    radio: Annotated[
        str | None, typer.Option(help="A packet radio: sik, expresslrs, expresslrs-868 or wifi.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=0, help="With interference. By default 330; 60 with --radio.")
    ] = None,
    clean_runs: Annotated[int | None, typer.Option(min=0, help="By default 1 in 12.")] = None,
    kinds: Annotated[
        str, typer.Option(help="Of cw, wgn, bpsk, sweep, pulse, fsk, ofdm, comb, hop, am, fm, qam.")
    ] = "cw,wgn,bpsk",
    levels_db: Annotated[
        list[float] | None, typer.Option("--level-db", help="Repeatable. By default 6, 3, 1 and 0.")
    ] = None,
    continuous: Annotated[
        bool, typer.Option("--continuous", help="Draw margins anywhere between the levels.")
    ] = False,
    sample_rate_hz: Annotated[
        float | None, typer.Option(help="By default 20e6, or the radio's own.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="In each capture. By default 4096, or the radio's own.")
    ] = None,
    modulation: Annotated[
        str | None, typer.Option(help="bpsk (the default), qpsk, 8psk, 16qam, fsk or ofdm.")
    ] = None,
    symbol_rate_hz: Annotated[
        float | None, typer.Option(help="By default a quarter of the sample rate.")
    ] = None,
    rolloff: Annotated[float | None, typer.Option(help="Of the pulse. By default 0.35.")] = None,
    snr_db: Annotated[
        float | None,
        typer.Option(min=-20, max=80, help="When quiet. By default 21, or the radio's own."),
    ] = None,
    lock_loss_ber: Annotated[
        float | None, typer.Option(help="The BER at which lock is lost. By default 0.08.")
    ] = None,
    rician_k_db: Annotated[
        float | None, typer.Option(min=-20, max=80, help="Fading: direct over scattered power.")
    ] = None,
    flaws: Annotated[
        bool, typer.Option("--flaws", help="DC spike, I/Q imbalance, phase noise and clipping.")
    ] = False,
    second_interferer: Annotated[float, _share("Share of runs with a second, weaker one.")] = 0.0,
    bursts: Annotated[float, _share("Share of runs whose interferer comes and goes.")] = 0.0,
    seed: options.Seed = 0,
) -> None:
    """Write a labelled campaign of captures, ready to import."""
    from ml.simulate.link import PAPER_LEVELS_DB, Plan, write_campaign
    from ml.simulate.packet_radios import RADIOS
    from ml.simulate.receiver import Link

    carrier = _given(
        modulation=modulation and modulation.lower(),
        symbol_rate_hz=symbol_rate_hz,
        rolloff=rolloff,
        lock_loss_ber=lock_loss_ber,
        rician_k_db=rician_k_db,
    )
    if radio is not None and radio not in RADIOS:
        raise typer.BadParameter(f"No radio {radio!r}. Use {', '.join(RADIOS)}.")
    if radio and carrier:
        option = next(iter(carrier)).replace("_", "-")
        raise typer.BadParameter(f"--{option} is for a continuous link. Drop it, or --radio.")
    changes = _given(sample_rate_hz=sample_rate_hz, snr_db=snr_db)
    plan = Plan(
        runs=(60 if radio else 330) if runs is None else runs,
        clean_runs=clean_runs,
        link=replace(RADIOS[radio], **changes) if radio else Link(**carrier, **changes),
        kinds=kinds.lower().replace(",", " ").split(),
        levels_db=levels_db or PAPER_LEVELS_DB,
        continuous=continuous,
        capture_samples=samples,
        flaws=flaws,
        second_interferer=second_interferer,
        bursts=bursts,
        seed=seed,
    )
    with closing(Bars()) as bars:
        count = write_campaign(_new_file(target), plan, bars.update)
    print(f"Wrote {count} simulated captures to {target}")


def flight(
    target: Annotated[Path, typer.Argument(dir_okay=False, help="The tlog to write.")],
    scenario: Annotated[
        Literal["quiet", "fade", "ramp", "sudden"], typer.Option(help="The last two are jammers.")
    ] = "fade",
    noise_with: Annotated[
        Literal["throttle", "height", "place"] | None,
        typer.Option(help="Add 12 dB to the aircraft's noise, with one of these."),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Write the tlog of a simulated flight with a SiK radio."""
    from ml.simulate import flight as simulator

    flown = simulator.simulate_flight(scenario, seed=seed, onset_s=30, disturbance=noise_with)
    simulator.write_tlog(_new_file(target), flown)
    print(f"Wrote {len(flown.samples)} simulated samples to {target}")


def lidar(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="The CSV or zip file to write.")],
    scans: Annotated[
        bool, typer.Option("--scans", help="A zip of 56 steps' scans and their log, not records.")
    ] = False,
    records: Annotated[int, typer.Option(min=1, max=5_000_000, help="How many to write.")] = 20_000,
    seed: options.Seed = 0,
    between: Annotated[
        bool, typer.Option("--between", help="At random settings between the tested ones.")
    ] = False,
) -> None:
    """Write a LiDAR campaign of records, or of scans."""
    from ml.simulate.lidar import write_campaign
    from ml.simulate.lidar_scans import write_scan_campaign

    if scans or out.suffix.lower() == ".zip":
        print(f"Wrote {write_scan_campaign(_new_file(out), seed)} simulated steps to {out}")
        return
    write_campaign(_new_file(out), records, seed, between=between)
    print(f"Wrote {records:,} simulated records to {out}")


def build_starter(
    target: Annotated[Path, typer.Argument(file_okay=False, help="The folder to write.")],
    scenes: Annotated[int, typer.Option(min=500, help="Each takes 23 kB of memory.")] = 1_500_000,
    steps: Annotated[int, typer.Option(min=1, help="Of the optimiser.")] = 56_000,
    seed: options.Seed = 0,
) -> None:
    """Train the starter model from the simulator alone.

    The defaults need a large GPU.
    """
    from ml.link.fusion import pretrain

    with closing(Bars()) as bars:
        scores = pretrain.build_starter(target, scenes, steps, seed, bars.update)
    print(f"Wrote {target}. It names {scores['accuracy']:.1%} of fresh simulated scenes rightly.")


def _new_file(target: Path) -> Path:
    """Simulated data must not take the place of measurements."""
    if target.exists():
        raise FileExistsError(f"{target} exists. Choose another name, or delete it first.")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
