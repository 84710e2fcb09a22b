"""Any labelled numeric table, since labs test more than LiDARs."""
