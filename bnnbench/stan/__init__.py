"""CmdStan: the toolchain, the build cache, runs and their output. Only this package imports cmdstanpy."""
