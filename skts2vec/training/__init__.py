"""Training: batches of two views, objectives, and the step."""
