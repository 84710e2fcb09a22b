"""Fits a `packet` model: the link from clean captures, then its receiver from a campaign."""

from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import least_squares, minimize

from ml.capture import IqCapture
from ml.errors import InputError
from ml.family import Json, Progress
from ml.link.architecture import LinkTrainingSettings
from ml.link.campaign import NO_LIMIT, Campaign
from ml.link.packet import margin
from ml.link.packet.card import MOST_WINDOW_SAMPLES, Doubt, Example, Kernel, PacketCard
from ml.link.packet.learn import learn_profile
from ml.link.packet.measure import Measurement, PacketMeter
from ml.link.packet.model import is_interfered
from ml.link.packet.profile import Floats, LinkProfile
from ml.link.packet.receiver import SPREAD, ReceiverModel, Response, respond, typical
from ml.link.split import Rows
from ml.link.types import CLEAN, Telemetry
from ml.link.windows import same_rate
from ml.progress import part

_PROFILE_CAPTURES, _MOST_ROWS = 24, 600
_LEAST_SAMPLES = 8192
_TYPICAL_LOCK_LOSS_DB = {"fsk": 8.0, "chirp": -8.0, "ofdm": 5.0}
_ROW_ERROR_DB = 1.4  # as if independent, though the rows of a run err together
_OUTLIER_DB = 2.5
_KERNEL_SPREAD = 0.3  # of the logarithm of each of its numbers, around the default
_PRIOR_RUNS = 0.5  # what the untaught doubt counts for
_OPTIMISM = 1.45  # the receiver saw the runs left out, and a few dozen runs miss the worst cases


class _Row(NamedTuple):
    seen: Measurement
    label: str
    margin_db: float  # NaN where none was measured
    run: str
    telemetry: Telemetry


def find_link(campaign: Campaign, rows: Rows) -> LinkProfile | None:
    """The packet link that the quietest captures show, or None if they show none."""
    labels = campaign.labels
    rows = rows[np.diff(campaign.starts)[rows] >= _LEAST_SAMPLES]
    clean = rows[labels.interference[rows] == CLEAN]
    rows = clean if len(clean) else rows[np.argsort(-labels.margin_db[rows])][:_PROFILE_CAPTURES]
    if not len(rows):
        return None
    rate_hz = mode(campaign.sample_rates_hz[rows].tolist())
    rows = rows[campaign.sample_rates_hz[rows] == rate_hz]
    captures = filter(None, map(campaign.capture, rows[:: -(-len(rows) // _PROFILE_CAPTURES)]))
    return learn_profile(IqCapture(c.samples[: 4 * MOST_WINDOW_SAMPLES], rate_hz) for c in captures)


def fit(
    campaign: Campaign,
    link: LinkProfile,
    rows: Rows,
    settings: LinkTrainingSettings,
    seed: int,
    into: Path,
    progress: Progress,
) -> Json:
    """Writes the model, and returns what it learned."""
    stated_db, usual_db = campaign.lock_loss_snr_db, _TYPICAL_LOCK_LOSS_DB.get(link.waveform, 8.0)
    lock_db = usual_db if stated_db is None else stated_db
    lengths = np.diff(campaign.starts)[rows]
    card = PacketCard(
        architecture="packet",
        window_samples=min(int(np.median(lengths[lengths > 0])), MOST_WINDOW_SAMPLES),
        threat_cuts_db=settings.threat_cuts_db,
        link=link,
        lock_loss_snr_db=lock_db,
        is_lock_loss_stated=stated_db is not None,
        receiver=typical(link.waveform, lock_db),
    )
    jammed = _measure(campaign, rows, card, seed, part(progress, 0, 0.7))
    has_margins = any(np.isfinite(row.margin_db) for row in jammed)
    if not (has_margins or card.is_lock_loss_stated):
        raise InputError(NO_LIMIT, code="missing_column")
    progress(0.7, "fitting the receiver")
    if has_margins:
        card = _with_receiver(card, [row for row in jammed if np.isfinite(row.margin_db)])
    if jammed:
        card = _with_examples(card, jammed)
    card.write(into)
    return {
        "sample_rate_hz": link.sample_rate_hz,
        "window_samples": card.window_samples,
        "link": link.model_dump(mode="json", exclude={"floor_shape", "sample_rate_hz"}),
        "lock_loss_snr_db": round(card.lock_loss_snr_db, 2),
        "receiver": {name: round(value, 2) for name, value in card.receiver._asdict().items()},
        "margin_sigma_db": {
            "on_channel": round(card.on_channel.sigma_db, 2),
            "front_end": round(card.front_end.sigma_db, 2),
        },
        "classes": [CLEAN, *sorted({row.label for row in jammed})],
    }


def _measure(
    campaign: Campaign, rows: Rows, card: PacketCard, seed: int, progress: Progress
) -> list[_Row]:
    """The rows that show both the link and an interferer."""
    labels, meter, measured = campaign.labels, PacketMeter(card.link), []
    rows = np.random.default_rng(seed).permutation(rows[labels.interference[rows] != CLEAN])
    for done, row in enumerate(rows[:_MOST_ROWS].tolist()):
        progress(done / min(len(rows), _MOST_ROWS), "measuring captures")
        capture = campaign.capture(row)
        if not capture or len(capture.samples) < meter.least_samples:
            continue
        if same_rate(capture.sample_rate_hz, card.link.sample_rate_hz):
            seen = meter.measure(capture.samples[:MOST_WINDOW_SAMPLES])
            response = respond(card.receiver, seen, card.lock_loss_snr_db)
            if seen.shows_link and not seen.flaw and is_interfered(seen, response):
                margin_db = np.nan if labels.margin_is_lower_bound[row] else labels.margin_db[row]
                about = str(labels.interference[row]), float(margin_db), str(labels.run[row])
                measured.append(_Row(seen, *about, campaign.telemetry(row)))
    return measured


def _with_receiver(card: PacketCard, rows: list[_Row]) -> PacketCard:
    """The likeliest receiver, given the margins and how far real receivers differ."""
    lock_spread_db = 1e-3 if card.is_lock_loss_stated else 6.0
    centre, spread = np.r_[card.receiver, card.lock_loss_snr_db], np.r_[SPREAD, lock_spread_db]
    true_db = np.array([row.margin_db for row in rows])

    def errors(steps: Floats) -> Floats:
        *receiver, lock_db = (centre + steps * spread).tolist()
        found_db = [respond(ReceiverModel(*receiver), row.seen, lock_db).margin_db for row in rows]
        return np.r_[(found_db - true_db) / _ROW_ERROR_DB, steps]

    # From the typical sensitivity alone, the fit can overshoot to where more changes nothing.
    starts = np.outer([0.0, -1.0], np.eye(len(centre))[0])
    fits = [least_squares(errors, x, loss="soft_l1", f_scale=0.7, max_nfev=15) for x in starts]
    steps = min(fits, key=lambda found: found.cost).x
    *receiver, lock_db = (centre + steps * spread).tolist()
    lock_db = card.lock_loss_snr_db if card.is_lock_loss_stated else lock_db
    return card.model_copy(
        update={"receiver": ReceiverModel(*receiver), "lock_loss_snr_db": lock_db}
    )


def _with_examples(card: PacketCard, rows: list[_Row]) -> PacketCard:
    """A Gaussian process learns what the receiver gets wrong. Runs left out show what remains."""
    responses = [respond(card.receiver, row.seen, card.lock_loss_snr_db) for row in rows]
    places = np.array(
        [margin.features(card.link, r.seen, own) for r, own in zip(rows, responses, strict=True)]
    )
    kinds = np.array([row.seen.signals[0].waveform.kind for row in rows])
    errors_db = np.array(
        [r.margin_db - own.margin_db for r, own in zip(rows, responses, strict=True)]
    )
    weights, known = np.zeros(len(rows)), np.flatnonzero(np.isfinite(errors_db))
    if len(known):
        runs, taught_db = (
            np.array([rows[i].run for i in known]),
            errors_db[known].clip(-_OUTLIER_DB, _OUTLIER_DB),
        )
        flat_db = np.sqrt([margin.flatness_variance(responses[i]) for i in known])
        kernel, inverse = _fit_kernel(places[known], kinds[known], runs, flat_db, taught_db)
        weights[known] = inverse @ taught_db
        left_out_db = errors_db[known] - taught_db
        for run in np.unique(runs):
            own = runs == run
            left_out_db[own] += np.linalg.solve(inverse[np.ix_(own, own)], weights[known][own])
        doubts = _fit_doubts(
            card, [rows[i] for i in known], [responses[i] for i in known], left_out_db
        )
        card = card.model_copy(
            update={"kernel": kernel, "on_channel": doubts[0], "front_end": doubts[1]}
        )
    examples = [
        Example(kind=kind, label=row.label, features=place, weight=weight)
        for kind, row, place, weight in zip(
            kinds.tolist(), rows, places.round(4).tolist(), weights.tolist(), strict=True
        )
    ]
    return card.model_copy(update={"examples": examples})


def _fit_kernel(
    places: Floats, kinds: margin.Kinds, runs: margin.Kinds, flat_db: Floats, errors_db: Floats
) -> tuple[Kernel, Floats]:
    """By marginal likelihood, near the default. Also returns the inverse of the covariance.

    `flat_db` is each row's further error, where its loss hardly grows with the interference.
    """
    usual, same_run, same_row = Kernel().model_dump(), runs[:, None] == runs, np.eye(len(runs))
    flat = np.outer(flat_db, flat_db) * (same_run + same_row) / 2

    def factored(steps: Floats) -> tuple[Kernel, tuple[Floats, bool]]:
        kernel = Kernel(
            **dict(zip(usual, (np.exp(steps) * [*usual.values()]).tolist(), strict=True))
        )
        noise = kernel.run**2 * same_run + kernel.row**2 * same_row + flat
        return kernel, cho_factor(margin.covariance(kernel, places, kinds, places, kinds) + noise)

    def cost(steps: Floats) -> float:
        _, factor = factored(steps)
        misfit = errors_db @ cho_solve(factor, errors_db) / 2
        return float(
            misfit + np.log(np.diag(factor[0])).sum() + steps @ steps / _KERNEL_SPREAD**2 / 2
        )

    found = minimize(
        cost, np.zeros(len(usual)), bounds=[(-2, 2)] * len(usual), options={"maxiter": 15}
    )
    kernel, factor = factored(found.x)
    return kernel, cho_solve(factor, same_row)


def _fit_doubts(
    card: PacketCard, rows: list[_Row], responses: list[Response], errors_db: Floats
) -> list[Doubt]:
    """For each mechanism, from the rows that it decides. With few of them, the untaught stays."""
    surprises = np.array(
        [
            margin.surest_surprise_db(row.seen, response, row.telemetry)
            for row, response in zip(rows, responses, strict=True)
        ]
    )
    _, run, sizes = np.unique([row.run for row in rows], return_inverse=True, return_counts=True)
    front_end = np.array([response.front_end_share for response in responses])
    heard = np.array([margin.snr_weights(response) for response in responses])
    heard, surprises = heard * np.isfinite(surprises)[:, None], np.nan_to_num(surprises)
    # Where the loss hardly grows with the interference, that alone widens the interval.
    shares = np.array([1 / (1 + margin.flatness_variance(r)) ** 2 for r in responses]) / sizes[run]
    # Many rows that the front end barely touches say nothing of it.
    telling = np.where(front_end > 0.5, front_end, 0)
    return [
        _fit_doubt(card.on_channel, errors_db, (1 - front_end) * shares, heard[:, 0], surprises),
        _fit_doubt(card.front_end, errors_db, telling * shares, heard[:, 1], surprises),
    ]


def _fit_doubt(
    prior: Doubt, errors_db: Floats, runs: Floats, heard: Floats, surprises: Floats
) -> Doubt:
    """`runs` is the share of a run that each row counts for, and `heard` the weight of its SNR."""
    trust = _PRIOR_RUNS * np.exp(-runs.sum() / 3) + 1e-9

    def sigma(errors: Floats, prior_db: float) -> float:
        squares = _OPTIMISM**2 * runs @ np.minimum(errors**2, 4 * prior.sigma_db**2)
        return float(np.sqrt((squares + trust * prior_db**2) / (runs.sum() + trust)))

    bias_db = float((runs * heard) @ surprises / ((runs * heard).sum() + 1))
    moves = -heard * (surprises - bias_db)
    weights = runs / (1 + errors_db**2)  # so that one bad capture does not set the gain
    gain = float(((weights * moves) @ errors_db + prior.snr_gain) / (weights @ moves**2 + 1))
    gain, alone_db = min(max(gain, 0.0), 1.0), sigma(errors_db, prior.sigma_db)
    return Doubt(
        sigma_db=alone_db,
        snr_gain=gain,
        snr_bias_db=bias_db,
        sigma_with_snr_db=min(sigma(errors_db - gain * moves, prior.sigma_with_snr_db), alone_db),
    )
