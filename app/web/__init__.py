"""What a browser shows: the dashboard's static files, and the printable reports."""
