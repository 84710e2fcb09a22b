"""Reviews of flight logs."""
