import matplotlib
from hypothesis import settings

# Importing these for doctests would remake the fixtures, and register a torch backend.
collect_ignore = ["data", "pretend_device.py"]
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
