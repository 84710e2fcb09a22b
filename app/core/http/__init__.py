"""What every route is built from, and the guard in front of them."""
