// Reductions across threads.
