"""The slope of a noisy series, in constant memory."""

from dataclasses import dataclass
from math import exp, sqrt

_LEAST_SPREAD_S = 1.0  # of the sample times, which about 3.5 s of readings gives
# Fading makes neighbouring samples alike, so faster sampling adds no evidence.
_INDEPENDENT_AFTER_S = 1.0
_SIGMAS = 3.0
_STEADY_SPREAD_S = 6.0  # which about 20 s of readings gives
_LEAST_FALL_PER_S = 0.03


@dataclass(slots=True)
class Slope:
    """Least squares with exponential forgetting. The moments are central, and t = 0 is now."""

    weight: float = 0.0
    mean_t: float = 0.0
    mean_y: float = 0.0
    tt: float = 0.0
    ty: float = 0.0
    yy: float = 0.0

    def add(self, elapsed_s: float, y: float, memory_s: float = 10.0) -> None:
        keep = exp(-elapsed_s / memory_s)
        self.weight = self.weight * keep + 1
        dt, dy = elapsed_s - self.mean_t, y - self.mean_y
        share = 1 - 1 / self.weight
        self.mean_t = -dt * share
        self.mean_y += dy / self.weight
        self.tt = self.tt * keep + dt * dt * share
        self.ty = self.ty * keep + dt * dy * share
        self.yy = self.yy * keep + dy * dy * share

    def fit(self) -> tuple[float, bool] | None:
        """The slope per second and whether it stands out from the scatter, once there is one."""
        if self.weight < 3 or self.tt < self.weight * _LEAST_SPREAD_S**2:
            return None
        slope = self.ty / self.tt
        independent = min(self.weight, -2 * self.mean_t / _INDEPENDENT_AFTER_S)
        error = sqrt(max(self.yy - slope * self.ty, 0) / self.tt / max(independent - 2, 1))
        return slope, abs(slope) > _SIGMAS * error

    @property
    def per_s(self) -> float:
        return self.ty / self.tt if self.tt else 0.0

    @property
    def now(self) -> float:
        """The line's value at the latest sample."""
        return self.mean_y - self.mean_t * self.per_s

    def steady_fall(self, most_scatter: float, least_ratio: float) -> float | None:
        """The fall per second, if the readings keep close to a line that falls.

        `least_ratio` is how far the line must move over the readings, against their scatter.
        """
        if self.tt <= self.weight * _STEADY_SPREAD_S**2 or self.per_s > -_LEAST_FALL_PER_S:
            return None
        explained = self.ty**2 / self.tt
        left = self.yy - explained
        is_close = left < self.weight * most_scatter**2 and explained > least_ratio**2 * left
        return -self.per_s if is_close else None
