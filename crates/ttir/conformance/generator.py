"""Seeded random kernels: chains of elementwise steps, reductions and scans over a ragged tile."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from cases import Array, case, given, result
from values import any_integer, uniform

STEPS = 12
# Of these steps the value is stored, so that a later step cannot hide an earlier one's fault.
STORED = (4, 8, 12)
INPUTS = ("x", "y", "z")
BLOCKS = 3

SOURCE = """\
import triton
import triton.language as tl


@triton.jit
def {name}(x, y, z, out0, out1, out2, height, width):
    row = tl.program_id(0) * {height} + tl.arange(0, {height})[:, None]
    column = tl.arange(0, {width})[None, :]
    inside = (row < height) & (column < width)
    at = row * width + column
    vx = tl.load(x + at, mask=inside, other=1).to({wide})
    vy = tl.load(y + at, mask=inside, other=1).to({wide})
    vz = tl.load(z + at, mask=inside, other=1).to({wide})
{body}
"""

# Each is defined for all operands. `a` and `b` have the same type.
INTEGER_TYPES = {"i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "u8": "uint8", "u32": "uint32"}
INTEGER_STEPS = (
    "{a} + {b}",
    "{a} - {b}",
    "{a} * ({b} | 1)",
    "{a} ^ ({b} & vx.to({type}))",
    "{a} // (({b} & 14) + 2) + {b}",
    "{a} % (({b} & 62) + 3) - {b}",
    "{a} // {constant} + {b} % {constant}",
    "({a} << ({b} & 7)) ^ {b}",
    "({a} >> ({b} & 7)) + {b}",
    "tl.maximum({a}, {b}) - tl.minimum({a}, {constant})",
    "tl.where({a} < {b}, {a}, ~{b})",
    "{a} + (3 * column - row * {constant}) // 4",
    "({a}.to(tl.int8).to(tl.float32) * -0.75 + {b}.to(tl.int8)).to(tl.int32)",
    "{b} + tl.sum({a}, {axis}, keep_dims=True)",
    "{b} ^ tl.max({a}, {axis}, keep_dims=True)",
    "{b} - tl.min({a}, {axis}, keep_dims=True)",
    "{b} + tl.xor_sum({a}, {axis}, keep_dims=True)",
    "{b} + tl.argmax(({a} & 3).to(tl.int32), {axis}, keep_dims=True)",
    "tl.cumsum({a}, {axis}, reverse={reverse})",
)


@dataclass(frozen=True)
class Positive:
    """A float tile within [1 / bound, bound], which one build computes to within `ulps`."""

    name: str
    bound: float
    ulps: float


def integer_steps(random: Random) -> list[str]:
    names = [f"v{name}" for name in INPUTS]
    lines = []
    for step in range(1, STEPS + 1):
        kind = f"tl.{random.choice(list(INTEGER_TYPES.values()))}"
        expression = random.choice(INTEGER_STEPS).format(
            a=f"{names[-1]}.to({kind})",
            b=f"{random.choice(names[:-1])}.to({kind})",
            type=kind,
            constant=random.choice([2, 3, 8, 10, 64]),
            axis=random.randrange(2),
            reverse=random.random() < 0.5,
        )
        names.append(f"v{step}")
        lines.append(f"v{step} = {expression}")
    return lines


def float_choices(a: Positive, b: Positive, axis: int, length: int) -> list[tuple[str, float, float]]:
    """Each step with its bound and its error. Nothing cancels, so errors add up by simple rules."""
    bound, ulps = max(a.bound, b.bound), max(a.ulps, b.ulps)
    both = a.ulps + b.ulps
    # A sum of positive terms typically errs by the root of their number, in whatever order.
    summed = a.ulps + length**0.5 / 2
    return [
        (f"{a.name} + {b.name}", 2 * bound, ulps + 0.5),
        (f"{a.name} * {b.name}", a.bound * b.bound, both + 0.5),
        (f"{a.name} * {b.name} + vx", a.bound * b.bound + 2, both + 1),
        (f"{a.name} / {b.name}", a.bound * b.bound, both + 2),
        (f"tl.sqrt({a.name})", a.bound**0.5, a.ulps / 2 + 1),
        (f"tl.rsqrt({a.name})", a.bound**0.5, a.ulps / 2 + 2),
        (f"tl.exp(-1 / (1 + {a.name}))", 3, a.ulps + 6),
        (f"tl.log(3 + {a.name})", 3 + a.bound, a.ulps + 1.5),
        (f"tl.maximum({a.name}, {b.name})", bound, ulps),
        (f"tl.abs(tl.minimum(-{a.name}, -vy))", max(a.bound, 2), a.ulps),
        (f"tl.where(vx < vy, {a.name}, {b.name})", bound, ulps),
        (f"{b.name} / tl.max({a.name}, {axis}, keep_dims=True)", a.bound * b.bound, both + 2),
        (f"{b.name} + tl.min({a.name}, {axis}, keep_dims=True)", 2 * bound, ulps + 0.5),
        (
            f"{b.name} * tl.sum({a.name}, {axis}, keep_dims=True)",
            length * a.bound * b.bound,
            summed + b.ulps + 0.5,
        ),
        (f"tl.cumsum({a.name}, {axis})", length * a.bound, summed),
    ]


def float_steps(random: Random, tile: tuple[int, int]) -> tuple[list[str], list[float]]:
    """The lines, and how far two builds may lie apart at each stored step."""
    values = [Positive(f"v{name}", bound=2, ulps=0) for name in INPUTS]
    lines, tolerances = [], []
    for step in range(1, STEPS + 1):
        axis = random.randrange(2)
        choices = float_choices(values[-1], random.choice(values[:-1]), axis, tile[axis])
        expression, bound, ulps = random.choice([choice for choice in choices if choice[1] < 1e15])
        values.append(Positive(f"v{step}", bound, ulps))
        lines.append(f"v{step} = {expression}")
        if step in STORED:
            tolerances.append(2 * ulps)
    return lines, tolerances


def add_case(seed: int, folder: Path) -> None:
    """Even seeds compute with integers, and odd ones with floats. Triton wants the source in a file."""
    random = Random(seed)
    name = f"random_{seed}"
    tile = (random.choice([2, 4, 8, 16]), random.choice([8, 16, 32, 64]))
    height = BLOCKS * tile[0] - random.randrange(tile[0])
    width = tile[1] - random.randrange(tile[1] // 2)
    length = height * width + 8

    arrays: dict[str, Array] = {}
    if seed % 2 == 0:
        lines, wide = integer_steps(random), "tl.int64"
        outputs = [result("i64", length) for _ in STORED]
        for parameter in INPUTS:
            element = random.choice(list(INTEGER_TYPES))
            arrays[parameter] = given(element, any_integer(element), length, skip=random.randrange(4))
    else:
        (lines, tolerances), wide = float_steps(random, tile), "tl.float32"
        outputs = [result("f32", length, ulps) for ulps in tolerances]
        for parameter in INPUTS:
            element = random.choice(["f32", "f16", "bf16"])
            arrays[parameter] = given(element, uniform(0.5, 2), length, skip=random.randrange(4))
    for index, step in enumerate(STORED):
        arrays[f"out{index}"] = outputs[index]
        lines.append(f"tl.store(out{index} + at, v{step}, mask=inside)")

    body = "\n".join(f"    {line}" for line in lines)
    path = folder / f"{name}.py"
    path.write_text(SOURCE.format(name=name, height=tile[0], width=tile[1], wide=wide, body=body))
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    arguments: dict[str, Any] = {**arrays, "height": height, "width": width}
    case(grid=BLOCKS, **arguments)(getattr(module, name))
