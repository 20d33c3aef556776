"""Descriptors. Each covers less than its array, so a load or a store that is not clipped shows."""

import triton
import triton.language as tl
from cases import Descriptor, case, given, result, rows, updated
from triton.language import constexpr, tensor
from values import whole

from kernels.common import ROW, put, put_flat, tile

# TMA wants the last offset to be a multiple of 16 bytes, and the offsets of a store not to be negative.
# Beyond that, no offset here is a multiple of the tile unless the case's name says so.
NUMBERS = whole(1, 120)


def source(element: str) -> Descriptor:
    return Descriptor(given(element, NUMBERS, (64, 128)), sides=(50, 112), tile=(16, 32))


def target(element: str) -> Descriptor:
    return Descriptor(result(element, (64, 128)), sides=(50, 112), tile=(16, 32))


@case("aligned", x=source("f32"), out=result("f32", 2048), row=0, column=0)
@case("unaligned", x=source("f32"), out=result("f32", 2048), row=3, column=4)
@case("past_the_end", x=source("f16"), out=result("f16", 2048), row=21, column=88)
@case("negative", x=source("f32"), out=result("f32", 2048), row=-21, column=-12)
@case("bytes", x=source("i8"), out=result("i8", 2048), row=-5, column=16)
@triton.jit
def descriptor_load(x: tl.tensor_descriptor, out: tensor, row: tensor, column: tensor) -> None:
    put_flat(out, x.load([row + 16 * tl.program_id(0), column]))


@case(x=source("f32"), out=result("f32", 2048))
@triton.jit
def descriptor_load_of_a_halo(x: tl.tensor_descriptor, out: tensor) -> None:
    """The offsets are known to be multiples of the tile, and yet some are negative."""
    block = tl.program_id(0)
    put_flat(out, x.load([16 * (block - 1), 32 * block]) + 128 * x.load([-1, 32 * block - 4]))


@case("unaligned", x=given("f32", NUMBERS, 2048), out=target("f32"), row=3, column=4, grid=2)
@case("past_the_end", x=given("bf16", NUMBERS, 2048), out=target("bf16"), row=7, column=88)
@triton.jit
def descriptor_store(x: tensor, out: tl.tensor_descriptor, row: tensor, column: tensor) -> None:
    out.store([row + 16 * tl.program_id(0), column], tl.load(x + tile(16, 32)))


@case(x=Descriptor(updated("f32", NUMBERS, (64, 128)), sides=(50, 112), tile=(16, 32)))
@triton.jit
def descriptor_in_place(x: tl.tensor_descriptor) -> None:
    row = 16 * tl.program_id(0)
    for column in range(0, x.shape[1], 32):
        x.store([row, column], x.load([row, column]) * 2 + x.shape[0])


@case(
    line=Descriptor(given("i32", NUMBERS), sides=(900,), tile=(256,)),
    box=Descriptor(given("i32", NUMBERS, (5, 12, 32)), sides=(4, 10, 24), tile=(2, 8, 16)),
    out=rows("i32", 2),
)
@triton.jit
def descriptors_of_other_ranks(line: tl.tensor_descriptor, box: tl.tensor_descriptor, out: tensor) -> None:
    block = tl.program_id(0)
    put(out, line.load([block * 260 + 4]))
    put_flat(out + ROW, box.load([block, 3, 12]))


@case(
    "zero",
    x=given("f32", NUMBERS, (64, 128)),
    out=result("f32", (64, 128)),
    height=50,
    stride=128,
    PADDING="zero",
)
@case(
    "nan",
    x=given("f16", NUMBERS, (64, 128)),
    out=result("f16", (64, 128)),
    height=50,
    stride=128,
    PADDING="nan",
)
@triton.jit
def descriptors_made_on_the_device(
    x: tensor, out: tensor, height: tensor, stride: tensor, PADDING: constexpr
) -> None:
    source = tl.make_tensor_descriptor(x + 8, [height, 40], [stride, 1], [16, 32], padding_option=PADDING)
    target = tl.make_tensor_descriptor(out, [height + 9, 48], [stride, 1], [16, 32])
    row = 16 * tl.program_id(0)
    value = source.load([row + 5, 16])
    target.store([row + 1, 24], tl.where(value != value, -3.0, value))


@case(x=given("f32", NUMBERS, (3, 64, 32)), out=result("f32", 2048), batches=3)
@triton.jit
def descriptors_made_in_a_loop(x: tensor, out: tensor, batches: tensor) -> None:
    total = tl.zeros([16, 32], tl.float32)
    for batch in range(batches):
        matrix = tl.make_tensor_descriptor(x + batch * 2048, [60 - 7 * batch, 32], [32, 1], [16, 32])
        total += matrix.load([16 * tl.program_id(0), 0])
    put_flat(out, total)


@case(
    x=given("i32", NUMBERS, 2048),
    out=Descriptor(updated("i32", NUMBERS, (32, 64)), sides=(20, 48), tile=(16, 32)),
)
@triton.jit
def descriptor_atomic_add(x: tensor, out: tl.tensor_descriptor) -> None:
    out.atomic_add([3 * tl.program_id(0), 20], tl.load(x + tile(16, 32)))


@case(x=given("f32", NUMBERS, (64, 128)), out=result("f32", 2048), height=50, start=-20)
@triton.jit
def descriptor_walks_in_from_outside(x: tensor, out: tensor, height: tensor, start: tensor) -> None:
    """The tile lies wholly before the array, then partly, then inside it, and at last behind it."""
    matrix = tl.make_tensor_descriptor(x, [height, 112], [128, 1], [16, 32], padding_option="nan")
    total = tl.zeros([16, 32], tl.float32)
    for row in tl.range(start, 70, 13, num_stages=1):
        value = matrix.load([row, 36 * tl.program_id(0) - 8])
        total = 2 * total + tl.where(value != value, -3.0, value)
    put_flat(out, total)
