"""Effects of an electromagnetic field on a LiDAR."""
