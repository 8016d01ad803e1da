"""Times Sinter beside its peers and the hardware's floors. docs/benchmark.md describes the method."""
