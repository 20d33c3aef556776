"""The contents of inputs: rules that draw numbers from a seeded stream, and their bytes."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

Values = Callable[[Random, int], Sequence[float]]


def uniform(low: float, high: float) -> Values:
    return lambda random, count: [random.uniform(low, high) for _ in range(count)]


def scales(least: int, most: int) -> Values:
    """Either sign, and magnitudes spread evenly from 2^least to 2^most."""
    return lambda random, count: [
        random.choice([-1, 1]) * 2 ** random.uniform(least, most) for _ in range(count)
    ]


def whole(low: int, high: int) -> Values:
    """Both ends are included. Small whole floats add up to the same bits in any order."""
    return lambda random, count: [random.randint(low, high) for _ in range(count)]


def among(*choices: float) -> Values:
    return lambda random, count: random.choices(choices, k=count)


def listed(*values: float) -> Values:
    """These values in this order, over and over."""
    return lambda _random, count: [values[index % len(values)] for index in range(count)]


def shuffled(random: Random, count: int) -> Sequence[float]:
    """Each index once."""
    return random.sample(range(count), count)


def either(*rules: Values) -> Values:
    """Each element comes from one of the rules."""

    def draw(random: Random, count: int) -> Sequence[float]:
        return [random.choice(rules)(random, 1)[0] for _ in range(count)]

    return draw


def any_integer(element: str) -> Values:
    """Values of the whole range, small ones, and those at its ends."""
    bits = 8 * ELEMENTS[element].size
    low = -(2 ** (bits - 1)) if element.startswith("i") else 0
    high = low + 2**bits - 1
    return either(whole(low, high), whole(max(low, -9), 9), among(low, low + 1, high - 1, high))


SPECIAL_FLOATS = among(math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 2.5, -2.5)


@dataclass(frozen=True)
class Element:
    triton_name: str
    size: int
    encode: Callable[[float], bytes]


def packed(triton_name: str, code: str) -> Element:
    layout = struct.Struct(f"<{code}")
    return Element(triton_name, layout.size, layout.pack)


def encode_f8e4m3(value: float) -> bytes:
    """Its bits are those of an f16 that is 256 times smaller, without the top bit of the exponent."""
    (bits,) = struct.unpack("<H", struct.pack("<e", value / 256))
    return bytes([(bits >> 8 & 0x80) | (bits >> 7 & 0x7F)])


# By the names that workloads use. bf16 and fp8 are cut off rather than rounded, which does for an input.
ELEMENTS = {
    "f64": packed("fp64", "d"),
    "f32": packed("fp32", "f"),
    "f16": packed("fp16", "e"),
    "bf16": Element("bf16", 2, lambda value: struct.pack("<f", value)[2:]),
    "f8e4m3": Element("fp8e4nv", 1, encode_f8e4m3),
    "f8e5m2": Element("fp8e5", 1, lambda value: struct.pack("<e", value)[1:]),
    "i64": packed("i64", "q"),
    "i32": packed("i32", "i"),
    "i16": packed("i16", "h"),
    "i8": packed("i8", "b"),
    "u64": packed("u64", "Q"),
    "u32": packed("u32", "I"),
    "u16": packed("u16", "H"),
    "u8": packed("u8", "B"),
    "bool": packed("u1", "?"),
}
