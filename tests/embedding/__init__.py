"""The tests of the library inside a host program."""
