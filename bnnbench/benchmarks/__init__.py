"""A script per benchmark. Each runs with `python -m bnnbench.benchmarks.NAME`, and is meant to be read and copied."""
