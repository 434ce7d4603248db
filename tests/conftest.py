import matplotlib
from hypothesis import settings

collect_ignore = ["data"]  # importing the script there would remake its fixtures
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
