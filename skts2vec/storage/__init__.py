"""Stored models: the format, its migrations, the shipped weights, import and export."""
