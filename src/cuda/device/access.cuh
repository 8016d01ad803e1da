// How threads reach memory.
