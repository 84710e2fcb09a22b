"""Names with a fixed meaning. Nothing is imported here, since `emigauge --help` shows them."""

STARTER = "starter"  # the model that ships in the package
PRODUCTION = "production"  # the alias that a bare model name means
