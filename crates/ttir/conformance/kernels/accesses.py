"""Loads and stores through pointers. Results are longer than what is written, so a stray store shows."""

import triton
import triton.language as tl
from cases import COUNT, Scalar, case, given, result, rows
from triton.language import tensor
from values import listed, shuffled, whole

from kernels.common import BLOCK, ROW, get, lanes, put, put_flat, put_rows

NUMBERS = whole(-120, 120)


@case("f32", x=given("f32", NUMBERS), copied=result("f32"), padded=rows("f32", 2), length=777)
@case("f16", x=given("f16", NUMBERS), copied=result("f16"), padded=rows("f16", 2), length=784)
@case("i8", x=given("i8", NUMBERS, skip=3), copied=result("i8", skip=1), padded=rows("i8", 2), length=1001)
@case("f64", x=given("f64", NUMBERS, skip=1), copied=result("f64", skip=1), padded=rows("f64", 2), length=1)
@triton.jit
def ragged_copy(x: tensor, copied: tensor, padded: tensor, length: tensor) -> None:
    at = lanes()
    inside = at < length
    tl.store(copied + at, tl.load(x + at, mask=inside), mask=inside)
    put_rows(padded, (tl.load(x + at, mask=inside, other=-7), tl.load(x + at, mask=inside, other=at % 100)))


@case(x=given("f16", NUMBERS, 4200), out=result("f16", 4200), start=3)
@triton.jit
def unaligned_offsets(x: tensor, out: tensor, start: tensor) -> None:
    """The bases are aligned, and nothing that is derived from them is."""
    at = tl.program_id(0) * 1027 + tl.arange(0, 1024)
    tl.store(out + 1 + at, tl.load(x + start + at) + tl.load(x + at + 5))


@case(
    "odd",
    x=given("f32", NUMBERS, (50, 75)),
    out=result("f32", (75, 50)),
    height=45,
    width=70,
    x_stride=75,
    out_stride=50,
    grid=(2, 3),
)
@case(
    "aligned",
    x=given("bf16", NUMBERS, (64, 96)),
    out=result("bf16", (96, 64)),
    height=48,
    width=80,
    x_stride=96,
    out_stride=64,
    grid=(2, 3),
)
@triton.jit
def ragged_transpose(
    x: tensor, out: tensor, height: tensor, width: tensor, x_stride: tensor, out_stride: tensor
) -> None:
    row = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    column = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    inside = (row < height) & (column < width)
    tl.store(out + column * out_stride + row, tl.load(x + row * x_stride + column, mask=inside), mask=inside)


@case(x=given("f32", NUMBERS), index=given("i64", shuffled), gathered=result("f32"), scattered=result("f32"))
@triton.jit
def gather_and_scatter(x: tensor, index: tensor, gathered: tensor, scattered: tensor) -> None:
    at = get(index)
    put(gathered, tl.load(x + at, mask=at % 3 != 0, other=0.5))
    tl.store(scattered + at, get(x), mask=at % 5 != 0)


@case(x=given("i32", NUMBERS), out=result("i32"), far=Scalar("i64", 2**44))
@triton.jit
def masked_lanes_touch_nothing(x: tensor, out: tensor, far: tensor) -> None:
    """The lanes that are masked off point to memory that does not exist."""
    inside = lanes() % 3 != 1
    at = tl.where(inside, lanes(), far)
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(x + far, mask=far < 0, other=9), mask=inside)


@case(x=given("i16", NUMBERS, skip=COUNT - 1), out=rows("i16", 4), step=-1)
@triton.jit
def negative_offsets(x: tensor, out: tensor, step: tensor) -> None:
    at = lanes()
    narrow = (-(at % 100)).to(tl.int8)
    put_rows(
        out, (tl.load(x - at), tl.load(x + at * step), tl.load(x + narrow), tl.load(x - at.to(tl.int64)))
    )


@case(x=given("f32", NUMBERS), out=result("f32", 12))
@triton.jit
def scalar_accesses(x: tensor, out: tensor) -> None:
    block = tl.program_id(0)
    tl.store(out + block, tl.load(x + block * 7, mask=block != 2, other=-1.5))
    tl.store(out + 4 + block, tl.load(x + block), mask=block % 2 == 1)
    tl.store(out + 8 + block + tl.arange(0, 1), tl.load(x + 100 + block + tl.arange(0, 1)))


@case(x=given("f32", NUMBERS), y=given("f32", NUMBERS), out=rows("f32", 2))
@triton.jit
def chosen_pointers(x: tensor, y: tensor, out: tensor) -> None:
    at = lanes()
    one = tl.where(tl.program_id(0) % 2 == 0, x, y)
    put_rows(out, (tl.load(tl.where(at % 3 == 0, x + at, y + at // 2)), get(one)))


@case(x=given("f32", NUMBERS), out=rows("f32", 3))
@triton.jit
def cache_hints(x: tensor, out: tensor) -> None:
    at = lanes()
    tl.store(out + at, tl.load(x + at, eviction_policy="evict_last"), eviction_policy="evict_first")
    tl.store(out + ROW + at, tl.load(x + at, cache_modifier=".cg") + 1, cache_modifier=".cs")
    tl.store(out + 2 * ROW + at, tl.load(x + at, volatile=True) + 2)


@case(
    x=given("f16", NUMBERS, 8192),
    starts=given("i32", listed(8, 1048, 3000, 4104), 4),
    out=result("f16", 4096),
)
@triton.jit
def multiple_of_hints(x: tensor, starts: tensor, out: tensor) -> None:
    """The hint on `at` is about the first of each run of indices. It is not true of every lane."""
    start = tl.multiple_of(tl.load(starts + tl.program_id(0)), 8)
    at = tl.max_contiguous(tl.multiple_of(start + tl.arange(0, 1024), 8), 1024)
    put_flat(out, tl.load(x + at) + (at % 8).to(tl.float16))


@case(x=given("f32", NUMBERS, 2048), out=rows("f32", 2), stride=260, shift=-6)
@triton.jit
def assumptions(x: tensor, out: tensor, stride: tensor, shift: tensor) -> None:
    tl.assume(stride > 0)
    tl.assume(stride % 4 == 0)
    tl.assume(shift > -7)
    block = tl.program_id(0)
    value = tl.load(x + block * stride + tl.arange(0, BLOCK))
    put_rows(out, (value, value + shift // 4 + stride % 8))


@case(out=result("i32"), shift=-6)
@triton.jit
def assumption_in_a_branch_not_taken(out: tensor, shift: tensor) -> None:
    if tl.program_id(0) > 100:
        tl.assume(shift >= 0)
        tl.assume(shift % 4 == 0)
        put(out, lanes())
    put(out, lanes() + shift // 4 * 10 + shift % 4)


@case(x=given("i32", whole(0, 99)), out=result("i32"), options={"debug": True, "sanitize_overflow": False})
@triton.jit
def assertion_that_holds(x: tensor, out: tensor) -> None:
    a = get(x)
    tl.device_assert(a < 100, "an index is out of range")
    tl.device_assert(tl.program_id(0) < 4, "too many blocks")
    put(out, a + 1)


@case(x=given("f32", NUMBERS, (40, 72)), out=rows("f32", 2), stride=72)
@triton.jit
def hints_on_pointers_and_matrices(x: tensor, out: tensor, stride: tensor) -> None:
    """A hint on a pointer counts bytes, so this one says that it is at every fourth element."""
    start = tl.multiple_of(x + 4 * (tl.program_id(0) + stride), 16)
    put(out, tl.load(start + tl.arange(0, BLOCK)))
    at = (8 * tl.program_id(0) + tl.arange(0, 8))[:, None] * stride + tl.arange(0, 32)[None, :]
    put_flat(out + ROW, tl.load(x + tl.max_contiguous(tl.multiple_of(at, [1, 8]), [1, 32])))


@case(x=given("f16", NUMBERS, 2048), out=result("f16", 4096), starts=given("i32", listed(16, 3, 32, 5), 4))
@triton.jit
def hint_that_holds_in_one_branch(x: tensor, out: tensor, starts: tensor) -> None:
    start = tl.load(starts + tl.program_id(0))
    if start % 16 == 0:
        tl.assume(start % 16 == 0)
        value = tl.load(x + start + tl.arange(0, 1024)) + 1
    else:
        value = tl.load(x + start + tl.arange(0, 1024))
    put_flat(out, value + start % 4)
