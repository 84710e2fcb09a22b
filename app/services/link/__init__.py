"""The data link, from I/Q captures: assessing, storing, scanning and drawing them."""
