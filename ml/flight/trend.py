"""The slope of a noisy series, in constant memory."""

from dataclasses import dataclass
from math import exp, sqrt

_MEMORY_S = 10.0
_LEAST_SPREAD_S = 1.0  # of the sample times, which about 3.5 s of readings gives
# Fading makes neighbouring samples alike, so faster sampling adds no evidence.
_INDEPENDENT_AFTER_S = 1.0
_SIGMAS = 3.0


@dataclass(slots=True)
class Slope:
    """Least squares with exponential forgetting. The moments are central, and t = 0 is now."""

    weight: float = 0.0
    mean_t: float = 0.0
    mean_y: float = 0.0
    tt: float = 0.0
    ty: float = 0.0
    yy: float = 0.0

    def add(self, elapsed_s: float, y: float) -> None:
        keep = exp(-elapsed_s / _MEMORY_S)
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
