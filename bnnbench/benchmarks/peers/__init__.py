"""Contestants in the speed benchmarks. Each is a script that runs in a new process, in its own environment.

None is a dependency of bnnbench, and only `ours` imports it.
"""
