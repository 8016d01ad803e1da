"""Why the slowest cases are slow, for the manual's list of them. Each key is a regular expression for case names."""

CAUSES: dict[str, dict[str, str]] = {
    "cpu": {},
    "cuda": {},
}
