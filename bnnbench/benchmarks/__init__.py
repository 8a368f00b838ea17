"""A script per benchmark. Each runs with `python -m bnnbench.benchmarks.NAME`, and is meant to be read and copied."""

NAMES = (
    *("iris", "toy", "mnist", "sine", "covertype", "german", "boston", "uci"),
    *("classification", "stress", "ordering", "sbc", "gradient", "speed", "everyday", "targets"),
    *("tables", "steps", "referee"),
)
