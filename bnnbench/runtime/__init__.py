"""What every layer shares: errors, files, the cache, worker processes and progress bars."""
