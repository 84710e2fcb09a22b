"""What the LiDAR and table families share: rows of numbers in, and a class for each out."""
