"""compare(), and the resumable runner behind it and behind the benchmarks."""
