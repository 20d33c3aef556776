"""The commonest fields of the commands' JSON. docs/results.md has them all.

A figure that is not known is None, and `unknown` has the reason under its name.
"""

from typing import TypedDict


class Figures(TypedDict):
    threads: int | None
    registers: int | None
    stack_bytes: int | None
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    shared_spill_store_bytes: int | None
    shared_spill_load_bytes: int | None
    loop_array_bytes: int | None
    shared_bytes: int | None
    occupancy: float | None
    launches: bool | None
    unknown: dict[str, str]


class FramePart(TypedDict):
    kind: str
    bytes: int
    name: str | None
    file: str | None
    line: int | None
    cause: str
    cure: str


class Kernel(Figures):
    name: str
    demangled: str
    arch: str | None
    source: str
    config: dict[str, object] | None
    spills_by_line: dict[str, dict[str, int]]
    frame: list[FramePart]
    notes: list[str]


class Value(TypedDict):
    name: str | None
    file: str | None
    line: int | None
    text: str | None
    words: int
    spilled: int
    life: str
    kind: str


class Peak(TypedDict):
    file: str | None
    line: int | None
    words: int
    spilled: int
    registers: int
    values: list[Value]


class SourceChange(TypedDict):
    kind: str
    change: str
    words: int


class Explained(Kernel):
    peaks: list[Peak] | None
    changes: list[SourceChange]
    uniform_spills: int | None
    predicate_spills: int | None


class Advice(TypedDict):
    change: str
    recommended: bool
    can_be_written: bool
    reorders_sums: bool
    gains: list[str]
    gives_up: list[str]
    before: Figures
    after: Figures
    spill_cycles: float
    spill_cycles_range: list[float] | None


class LargestClean(TypedDict):
    config: str | None
    registers: int | None
    clean: int
    configs: int


class Advised(Kernel):
    verdict: str
    largest_clean: LargestClean | None
    leave_it: bool
    spill_cycles: float
    spill_cycles_range: list[float] | None
    advice: list[Advice]
