"""Benchmarks. Run one as `python -m benchmarks.NAME`; finished rows are kept and skipped."""
