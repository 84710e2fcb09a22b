"""XGBoost, whose wheel for macOS leaves out the OpenMP library that it needs."""

from ml.errors import RefusalError

try:
    from xgboost import XGBClassifier, XGBRegressor
except ValueError as error:  # XGBoostError, which cannot be imported either
    raise RefusalError(
        "XGBoost cannot load OpenMP, so install that where the service runs: on macOS, with "
        "`brew install libomp`.",
        code="setup",
    ) from error

__all__ = ["XGBClassifier", "XGBRegressor"]
