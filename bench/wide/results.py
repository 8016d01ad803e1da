"""What a sweep has measured, and its file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

INTERFACES = ("macros", "formula", "plan")
FLOOR = "floor:copy"


def is_peer(key: str) -> bool:
    return not key.startswith(("sinter:", FLOOR))


@dataclass
class Result:
    name: str
    threads: int
    shapes: str = ""
    bytes: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # of a call, by "contender:way"
    faults: dict[str, str] = field(default_factory=dict)  # why a way was not timed

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]

    @property
    def ours(self) -> dict[str, float]:
        return {name: self.seconds[f"sinter:{name}"] for name in INTERFACES if f"sinter:{name}" in self.seconds}

    @property
    def peers(self) -> dict[str, float]:
        return {key: seconds for key, seconds in self.seconds.items() if is_peer(key)}

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.seconds.__getitem__, default="")

    @property
    def typical(self) -> float:
        """The middle one of Sinter's times."""
        times = sorted(self.ours.values())
        return times[len(times) // 2]

    def lead(self, interface: str = "") -> float:
        """The best peer's time over Sinter's, or 0 if one of them has none."""
        if not (self.ours and self.peers):
            return 0
        return self.seconds[self.best_peer] / (self.ours[interface] if interface else self.typical)

    @property
    def of_floor(self) -> float:
        """The floor's time over Sinter's, or 0 if the case has no floor."""
        return self.seconds.get(FLOOR, 0) / self.typical

    @property
    def failures(self) -> dict[str, str]:
        return {key: fault for key, fault in self.faults.items() if key.startswith("sinter")}


@dataclass
class Sweep:
    device: str
    seed: int
    host: str
    versions: str = ""
    is_standard: bool = True  # nothing was left out by choice, and no time was reused
    results: list[Result] = field(default_factory=list)

    @property
    def compared(self) -> list[Result]:
        """The cases that both Sinter and a peer have run, worst first."""
        return sorted((each for each in self.results if each.lead()), key=Result.lead)

    @property
    def is_complete(self) -> bool:
        """Whether Sinter was right, and timed, in every case."""
        return all(each.ours and not each.failures for each in self.results)

    @property
    def varies_threads(self) -> bool:
        return len({each.threads for each in self.results}) > 1

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Sweep":
        try:
            fields = json.loads(path.read_text())
            results = [Result(**each) for each in fields["results"]]
            is_standard = fields.get("is_standard", False)
            return Sweep(fields["device"], fields["seed"], fields["host"], fields["versions"], is_standard, results)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} does not hold a sweep's results: {error}") from error
