"""LiDAR records and table rows: predicting for them, comparing learners, and a lab's questions."""
