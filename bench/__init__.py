"""Times Sinter beside its peers and the hardware's floors. docs/performance.md describes the method."""
