"""Small networks that predict the range error itself, and so hold between the tested settings."""
