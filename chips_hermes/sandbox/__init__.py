"""Stand-ins and a scratch Hermes, for `try`, the tests and the benchmarks."""
