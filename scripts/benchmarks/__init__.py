"""The benchmarks that scripts/bench runs. Each section is a module, listed in __main__."""
