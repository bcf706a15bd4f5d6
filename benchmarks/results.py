"""Measurements, the targets that Tachy is held to, and both as Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from oracle import TOLERANCE

# Tachy's speed over the fastest peer's, at every thread count.
SPEED_TARGETS = {
    "pose": 1.2,
    "yolo11n": 1.35,
    "resnet18": 1.2,
    "resnet50": 1.15,
    "mobilenetv2": 1.1,
    "vit_small": 1.03,
    "minilm": 1.05,
}
# Its speed over ONNX Runtime's: a floor for the models above, and the target for any other.
REFERENCE_SPEED_FLOOR = 0.85
OTHER_SPEED_TARGET = 1.0
# At most so many times ONNX Runtime's time to the first result, and ncnn's peak memory.
FIRST_RESULT_LIMIT = 1.5
MEMORY_LIMIT = 1.1


@dataclass(frozen=True)
class Measurement:
    latency_ms: float
    first_result_ms: float
    peak_memory_mib: float
    error: float


@dataclass
class Comparison:
    """The rounds of every runtime that could run one model at one thread count."""

    model: str
    threads: int
    rounds: dict[str, list[Measurement]] = field(default_factory=dict)

    def best(self, runtime: str) -> Measurement | None:
        """Other work can only slow a round down, so times are the best and the rest the worst."""
        rounds = self.rounds.get(runtime)
        if not rounds:
            return None
        return Measurement(
            min(one.latency_ms for one in rounds),
            min(one.first_result_ms for one in rounds),
            max(one.peak_memory_mib for one in rounds),
            max(one.error for one in rounds),
        )

    def correct(self) -> dict[str, Measurement]:
        bests = {runtime: self.best(runtime) for runtime in self.rounds}
        return {name: best for name, best in bests.items() if best and best.error <= TOLERANCE}


@dataclass(frozen=True)
class Verdict:
    subject: str
    ratio: float
    target: float
    at_least: bool

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target

    def __str__(self) -> str:
        bound = f"{'>=' if self.at_least else '<='} {self.target:g}"
        return f"{self.ratio:.2f}x ({bound}{'' if self.met else ', MISSED'})"


def judge(comparison: Comparison) -> list[Verdict]:
    """Only runtimes whose outputs are right take part."""
    peers = comparison.correct()
    tachy = peers.pop("tachy", None)
    if tachy is None:
        return []
    verdicts = []
    target = SPEED_TARGETS.get(comparison.model)
    if peers and target:
        fastest = min(peer.latency_ms for peer in peers.values())
        verdicts.append(Verdict("speed / fastest peer", fastest / tachy.latency_ms, target, True))
    if ort := peers.get("onnxruntime"):
        floor = REFERENCE_SPEED_FLOOR if target else OTHER_SPEED_TARGET
        start = tachy.first_result_ms / ort.first_result_ms
        verdicts += [
            Verdict("speed / onnxruntime", ort.latency_ms / tachy.latency_ms, floor, True),
            Verdict("first result / onnxruntime", start, FIRST_RESULT_LIMIT, False),
        ]
    if ncnn := peers.get("ncnn"):
        memory = tachy.peak_memory_mib / ncnn.peak_memory_mib
        verdicts.append(Verdict("memory / ncnn", memory, MEMORY_LIMIT, False))
    return verdicts


def format_results(comparisons: Sequence[Comparison], runtimes: Sequence[str]) -> str:
    figures: dict[str, Callable[[Measurement], str]] = {
        "Median latency (ms)": lambda best: f"{best.latency_ms:.2f}",
        "From opening the file to the first result (ms)": lambda best: (
            f"{best.first_result_ms:.0f}"
        ),
        "Peak resident memory (MiB)": lambda best: f"{best.peak_memory_mib:.0f}",
        "Relative L2 error": lambda best: f"{best.error:.1e}",
    }
    tables = []
    for title, show in figures.items():
        cells = [{name: _cell(row.best(name), show) for name in runtimes} for row in comparisons]
        tables.append(_table(title, comparisons, cells))
    cells = [{verdict.subject: str(verdict) for verdict in judge(row)} for row in comparisons]
    return "\n".join([*tables, _table("Tachy against its targets", comparisons, cells)])


def _cell(best: Measurement | None, show: Callable[[Measurement], str]) -> str:
    if best is None:
        return "failed"
    return show(best) + ("" if best.error <= TOLERANCE else " (wrong)")


def _table(title: str, comparisons: Iterable[Comparison], cells: Sequence[dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for row in cells for column in row))
    rows = [["model", "threads", *columns]]
    for comparison, row in zip(comparisons, cells, strict=True):
        rows.append([comparison.model, str(comparison.threads), *(row.get(c, "") for c in columns)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        " | ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for name, *rest in rows
    ]
    return f"### {title}\n\n" + "".join(f"| {line} |\n" for line in lines)
