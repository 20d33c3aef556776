"""A case is a kernel with a value for each of its parameters. The decorators here list them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from values import Values

# Unless a case says otherwise, four blocks of 256 lanes share arrays of this length.
COUNT = 1024
BLOCKS = 4

# The gap between 1 and the next float of each type. Tolerances are stated in these.
ULP = {"f64": 2.0**-52, "f32": 2.0**-23, "f16": 2.0**-10, "bf16": 2.0**-7}

Shape = int | tuple[int, ...]
Kernel = Any


@dataclass(frozen=True)
class Array:
    """A buffer, which takes its parameter's name. The kernel gets a pointer `skip` elements into it."""

    role: str
    element: str
    shape: tuple[int, ...]
    values: Values | None = None
    tolerance: float = 0
    skip: int = 0

    @property
    def count(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Alias:
    """A second pointer, `skip` elements into the array of another parameter."""

    of: str
    skip: int = 0


@dataclass(frozen=True)
class Descriptor:
    """A descriptor made on the host. It covers the corner of its array that has these sides."""

    array: Array
    sides: tuple[int, ...]
    tile: tuple[int, ...]


@dataclass(frozen=True)
class Scalar:
    """A plain `int` stands for an i32, and a plain `float` for an f32."""

    element: str
    value: float


Argument = Array | Alias | Descriptor | Scalar


def sides(shape: Shape) -> tuple[int, ...]:
    return (shape,) if isinstance(shape, int) else shape


def given(element: str, values: Values, shape: Shape = COUNT, skip: int = 0) -> Array:
    return Array("read", element, sides(shape), values, skip=skip)


def result(element: str, shape: Shape = COUNT, ulps: float = 0, skip: int = 0) -> Array:
    """Without `ulps`, the two builds must leave the same bits, also where neither should write."""
    return Array("write", element, sides(shape), None, ulps * ULP[element] if ulps else 0, skip)


def rows(element: str, count: int, ulps: float = 0) -> Array:
    """A result with a row for each of several values."""
    return result(element, (count, COUNT), ulps)


def updated(element: str, values: Values, shape: Shape = COUNT, ulps: float = 0) -> Array:
    return Array("read_write", element, sides(shape), values, ulps * ULP[element] if ulps else 0)


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Kernel
    arguments: dict[str, Any]
    grid: tuple[int, ...]
    # Triton's own, such as `num_warps`.
    options: dict[str, Any] = field(default_factory=dict)

    def constants(self) -> dict[str, Any]:
        names = [parameter.name for parameter in self.kernel.params if parameter.is_constexpr]
        return {name: self.arguments[name] for name in names}

    def passed(self) -> dict[str, Argument]:
        """The arguments that are given at launch, in the kernel's order."""
        passed: dict[str, Argument] = {}
        for name in self.kernel.arg_names:
            argument = self.arguments[name]
            if name in self.constants():
                continue
            if isinstance(argument, int | float):
                argument = Scalar("i32" if isinstance(argument, int) else "f32", argument)
            passed[name] = argument
        return passed

    def arrays(self) -> dict[str, Array]:
        arrays = {}
        for name, argument in self.passed().items():
            if isinstance(argument, Array | Descriptor):
                arrays[name] = argument if isinstance(argument, Array) else argument.array
        return arrays

    def array_of(self, pointer: str) -> Array:
        argument = self.arguments[pointer]
        return self.arrays()[argument.of if isinstance(argument, Alias) else pointer]


# Their two builds must agree.
CASES: list[Case] = []
# Their parameter `FAULT` is set for the Tile IR build alone, so the two builds must not agree.
CONTROLS: list[Case] = []
# Their two builds are known to differ, and must do so for as long as the docs say it.
DIFFERENCES: list[Case] = []
# The lowering must refuse them. A comment in each kernel names the operation, on its line.
REFUSALS: list[Case] = []


def all_cases() -> list[Case]:
    return CASES + CONTROLS + DIFFERENCES + REFUSALS


def case(
    variant: str = "",
    *,
    grid: Shape = BLOCKS,
    options: dict[str, Any] | None = None,
    into: list[Case] = CASES,
    **arguments: Any,
) -> Callable[[Kernel], Kernel]:
    """Lists the kernel with these arguments. The cases of one kernel differ in `variant`."""

    def add(kernel: Kernel) -> Kernel:
        name = f"{kernel.__name__}_{variant}" if variant else kernel.__name__
        if any(listed.name == name for listed in all_cases()):
            raise ValueError(f"two cases are called {name}")
        if set(arguments) != set(kernel.arg_names):
            raise ValueError(f"{name} takes {kernel.arg_names}, and its case gives {list(arguments)}")
        into.append(Case(name, kernel, arguments, sides(grid), options or {}))
        return kernel

    return add
