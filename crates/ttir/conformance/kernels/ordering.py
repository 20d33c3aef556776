"""Kernels whose results depend on the order of their accesses."""

import triton
import triton.language as tl
from cases import COUNT, Alias, Descriptor, case, given, result, rows, updated
from triton.language import tensor
from values import shuffled, whole

from kernels.common import BLOCK, ROW, get, lanes, put, put_flat, put_rows, tile

# In PTX, a thread sees its own accesses in order. So there is a barrier wherever an element passes from
# one lane to another, and none elsewhere: there the lowering alone has to keep the order.
NUMBERS = whole(-50, 50)


@triton.jit
def mirrored() -> tensor:
    """The lanes of this block, last first."""
    return lanes() ^ (BLOCK - 1)


@case(x=updated("i32", NUMBERS), same=Alias("x"), out=rows("i32", 3))
@triton.jit
def read_and_write_through_aliases(x: tensor, same: tensor, out: tensor) -> None:
    before = get(x)
    put(same, lanes())
    between = get(x)
    put(x, lanes() * 2)
    put(same, lanes() * 3)
    put_rows(out, (before, between, get(x)))


@case(x=updated("f32", NUMBERS), y=updated("f32", NUMBERS))
@triton.jit
def swap(x: tensor, y: tensor) -> None:
    a, b = get(x), get(y)
    put(x, b)
    put(y, a)


@case(
    x=updated("i32", NUMBERS, 2 * COUNT),
    upper=Alias("x", skip=COUNT),
    index=given("i32", shuffled),
    out=result("i32"),
)
@triton.jit
def slow_store_before_a_quick_one(x: tensor, upper: tensor, index: tensor, out: tensor) -> None:
    """The first store waits for two loads, and the second for nothing."""
    put(x + ROW, tl.load(index + get(index)))
    tl.store(upper + lanes(), 7, mask=lanes() // 16 % 2 == 0)
    put(out, get(x + ROW))


@case(x=updated("i32", NUMBERS), out=result("i32"))
@triton.jit
def mirror_in_place(x: tensor, out: tensor) -> None:
    a = get(x)
    tl.debug_barrier()
    tl.store(x + mirrored(), a + lanes())
    tl.debug_barrier()
    put(out, get(x))


@case(x=updated("i32", NUMBERS, (9, COUNT)), next_row=Alias("x", skip=COUNT), trips=8)
@triton.jit
def each_trip_reads_the_last(x: tensor, next_row: tensor, trips: tensor) -> None:
    """A load that was fetched a trip ahead would be stale."""
    for row in range(trips):
        put(next_row + row * ROW, get(x + row * ROW) * 3 + row)


@case(x=updated("i32", NUMBERS), same=Alias("x"), out=result("i32"), trips=6)
@triton.jit
def one_address_in_every_trip(x: tensor, same: tensor, out: tensor, trips: tensor) -> None:
    """The load's address does not change, and yet it cannot leave the loop. Block 3 makes no trip."""
    put(same, get(x) + 1)
    total = tl.zeros([BLOCK], tl.int32)
    for trip in range(2 * tl.program_id(0), trips):
        total = total * 5 + get(x)
        put(same, lanes() + trip)
    put(out, total + get(x))


@case(x=updated("i32", NUMBERS), trips=7)
@triton.jit
def stencil_in_place(x: tensor, trips: tensor) -> None:
    first = tl.program_id(0) * BLOCK
    for _ in range(trips):
        value = get(x) + 2 * tl.load(x + first + (lanes() + 37) % BLOCK)
        tl.debug_barrier()
        put(x, value)
        tl.debug_barrier()


@case(x=updated("i32", NUMBERS), y=updated("i32", NUMBERS), trips=5)
@triton.jit
def ping_pong(x: tensor, y: tensor, trips: tensor) -> None:
    """The two pointers change places, so each access reaches both arrays."""
    source, target = x, y
    for trip in range(trips):
        put(target, tl.load(source + mirrored()) * 2 + trip)
        tl.debug_barrier()
        source, target = target, source


@case(x=updated("i32", NUMBERS), same=Alias("x"), out=rows("i32", 2))
@triton.jit
def stores_in_branches(x: tensor, same: tensor, out: tensor) -> None:
    block = tl.program_id(0)
    before = get(x)
    if block % 2 == 0:
        put(same, lanes())
        if block == 2:
            put(x, get(x) * 5)
    elif block == 1:
        put(same, -lanes())
    put_rows(out, (before, get(x)))


@case(x=updated("i32", whole(1, 50)), out=result("i32"))
@triton.jit
def while_reads_what_its_body_wrote(x: tensor, out: tensor) -> None:
    trips = 0
    while (tl.max(get(x), 0) < 5000) & (trips < 20):
        tl.debug_barrier()
        put(x, get(x) * 2 + tl.program_id(0))
        tl.debug_barrier()
        trips += 1
    put(out, get(x) + trips)


@case(x=given("i32", NUMBERS), cell=result("i32", 4), out=result("i32"))
@triton.jit
def scalar_passed_through_memory(x: tensor, cell: tensor, out: tensor) -> None:
    tl.store(cell + tl.program_id(0), tl.sum(get(x), 0))
    tl.debug_barrier()
    put(out, get(x) + tl.load(cell + tl.program_id(0)))


@case(x=updated("i32", NUMBERS), out=result("i32"))
@triton.jit
def aliases_of_another_type(x: tensor, out: tensor) -> None:
    as_floats = x.to(tl.int64).to(tl.pointer_type(tl.float32))
    put(as_floats, lanes().to(tl.float32))
    tl.debug_barrier()
    tl.store(x.to(tl.pointer_type(tl.int8)) + 4 * mirrored(), lanes())
    tl.debug_barrier()
    put(out, get(x))


@case(
    a=given("f16", whole(-1, 1), (64, 64)),
    x=updated("f16", whole(-1, 1), (4, 64, 64)),
    trips=3,
    grid=1,
    options={"num_stages": 1},
)
@triton.jit
def dot_reads_the_last_trips_result(a: tensor, x: tensor, trips: tensor) -> None:
    """Loops with a dot are the ones that compilers pipeline."""
    at = tile(64, 64)
    for trip in range(trips):
        product = tl.dot(tl.load(a + at), tl.load(x + trip * 4096 + at))
        tl.store(x + (trip + 1) * 4096 + at, product.to(tl.int32) % 5)
        tl.debug_barrier()


@case(x=updated("f32", NUMBERS, 4 * 8192), out=result("f32", 4 * 8192))
@triton.jit
def transpose_of_a_large_tile_in_place(x: tensor, out: tensor) -> None:
    """Every warp reads what every other has written."""
    a = tl.load(x + tile(64, 128))
    tl.debug_barrier()
    at = tl.arange(0, 64)[:, None] + 64 * tl.arange(0, 128)[None, :]
    tl.store(x + tl.program_id(0) * 8192 + at, a)
    tl.debug_barrier()
    put_flat(out, tl.load(x + tile(64, 128)))


@case(x=updated("i32", NUMBERS), same=Alias("x"), out=result("i32"), trips=4)
@triton.jit
def loops_in_a_row(x: tensor, same: tensor, out: tensor, trips: tensor) -> None:
    """One loop only reads and the next only writes, in a branch. An outer loop repeats the pair."""
    total = tl.zeros([BLOCK], tl.int32)
    for outer in range(trips):
        for inner in range(trips):
            total = total * 3 + get(x) + inner
        for inner in range(outer):
            if (inner + tl.program_id(0)) % 2 == 0:
                put(same, lanes() * outer + inner)
    put(out, total)


@case(x=updated("i32", NUMBERS), same=Alias("x"), out=result("i32"))
@triton.jit
def order_across_an_early_return(x: tensor, same: tensor, out: tensor) -> None:
    before = get(x)
    put(same, lanes())
    if tl.program_id(0) == 1:
        put(x, get(x) + before)
        return
    put(out, get(x) - before)
    put(same, -lanes())


@case(
    x=Descriptor(updated("i32", NUMBERS, (64, 32)), sides=(64, 32), tile=(16, 32)),
    same=Alias("x"),
    out=result("i32", 2048),
)
@triton.jit
def pointers_read_before_a_descriptor_writes(x: tl.tensor_descriptor, same: tensor, out: tensor) -> None:
    before = tl.load(same + tile(16, 32))
    total = tl.sum(before)
    tl.debug_barrier()
    x.store([16 * tl.program_id(0), 0], tile(16, 32))
    put_flat(out, before + total)
