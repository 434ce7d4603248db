"""Makes the shipped weights from generated series. It is not installed."""
