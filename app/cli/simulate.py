"""Commands that run the simulators. They need no service."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from emigauge.cli import options
from emigauge.progress import Bars


def _share(help: str) -> Any:
    return typer.Option(min=0, max=1, help=help)


def link(
    target: Annotated[Path, typer.Argument(dir_okay=False, help="The zip to write.")],
    runs: Annotated[int, typer.Option(min=1, help="Sweeps with interference.")] = 330,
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
    sample_rate_hz: Annotated[float, typer.Option(help="Of the captures.")] = 20e6,
    samples: Annotated[int, typer.Option(help="In each capture.")] = 4096,
    modulation: Annotated[str, typer.Option(help="bpsk, qpsk, 8psk, 16qam, fsk or ofdm.")] = "bpsk",
    symbol_rate_hz: Annotated[
        float | None, typer.Option(help="By default a quarter of the sample rate.")
    ] = None,
    rolloff: Annotated[float, typer.Option(help="Of the pulse shape.")] = 0.35,
    snr_db: Annotated[float, typer.Option(min=-20, max=80, help="Es/N0 when quiet.")] = 21.0,
    lock_loss_ber: Annotated[float, typer.Option(help="The BER at which lock is lost.")] = 0.08,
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
    from ml.simulate.receiver import Link

    link = Link(
        sample_rate_hz=sample_rate_hz,
        modulation=modulation.lower(),
        symbol_rate_hz=symbol_rate_hz,
        rolloff=rolloff,
        snr_db=snr_db,
        lock_loss_ber=lock_loss_ber,
        rician_k_db=float("inf") if rician_k_db is None else rician_k_db,
    )
    plan = Plan(
        runs=runs,
        clean_runs=clean_runs,
        link=link,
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
    seed: options.Seed = 0,
) -> None:
    """Write the tlog of a simulated flight with a SiK radio."""
    from ml.simulate import flight as simulator

    flown = simulator.simulate_flight(scenario, seed=seed, onset_s=30)
    simulator.write_tlog(_new_file(target), flown)
    print(f"Wrote {len(flown.samples)} simulated samples to {target}")


def lidar(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="The CSV file to write.")],
    records: Annotated[int, typer.Option(min=1, max=5_000_000, help="How many to write.")] = 20_000,
    seed: options.Seed = 0,
    between: Annotated[
        bool, typer.Option("--between", help="At random settings between the tested ones.")
    ] = False,
) -> None:
    """Write a LiDAR campaign of 27 frequencies by 8 field strengths."""
    from ml.simulate.lidar import write_campaign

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
