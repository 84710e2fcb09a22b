"""Names with a fixed meaning."""

STARTER = "starter"  # the model that ships in the package
PRODUCTION = "production"  # the alias that a bare model name means
