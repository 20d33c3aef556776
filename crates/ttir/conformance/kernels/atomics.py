"""Atomics. Where blocks race, the operation commutes and is exact, so the result is still one."""

import triton
import triton.language as tl
from cases import case, given, result, rows, updated
from triton.language import tensor
from values import among, any_integer, uniform, whole

from kernels.common import BLOCK, ROW, get, lanes, put, put_rows

NUMBERS = whole(-50, 50)


@case(
    "i32",
    x=given("i32", any_integer("i32")),
    index=given("i32", whole(0, 63)),
    bins=updated("i32", NUMBERS, (6, 64)),
)
@case(
    "u64",
    x=given("u64", any_integer("u64")),
    index=given("i32", whole(0, 255)),
    bins=updated("u64", whole(0, 2**63), (6, 256)),
)
@triton.jit
def integer_atomics(x: tensor, index: tensor, bins: tensor) -> None:
    a, at, inside = get(x), bins + 6 * get(index), lanes() % 4 == 1
    tl.atomic_add(at, a, mask=inside)
    tl.atomic_max(at + 1, a, mask=inside, sem="relaxed")
    tl.atomic_min(at + 2, a, mask=inside, sem="release")
    tl.atomic_and(at + 3, a, mask=inside, sem="acquire")
    tl.atomic_or(at + 4, a, mask=inside, scope="sys")
    tl.atomic_xor(at + 5, a, mask=inside)


@case("f32", x=given("f32", NUMBERS), total=updated("f32", NUMBERS, 256), length=201)
@case("f16", x=given("f16", NUMBERS), total=updated("f16", NUMBERS, 256), length=201)
@case("bf16", x=given("bf16", NUMBERS), total=updated("bf16", NUMBERS, 256), length=201)
@case("f64", x=given("f64", NUMBERS), total=updated("f64", NUMBERS, 256), length=201)
@triton.jit
def atomic_float_sum(x: tensor, total: tensor, length: tensor) -> None:
    at = tl.arange(0, BLOCK)
    tl.atomic_add(total + at, get(x), mask=at < length, sem="relaxed")


@case(
    x=given("f32", uniform(-9, 3)),
    highest=updated("f32", uniform(-9, 3), 256),
    lowest=updated("f32", uniform(-3, 9), 256),
)
@triton.jit
def atomic_float_extremes(x: tensor, highest: tensor, lowest: tensor) -> None:
    tl.atomic_max(highest + tl.arange(0, BLOCK), get(x))
    tl.atomic_min(lowest + tl.arange(0, BLOCK), -get(x))


@case(x=given("i32", whole(0, 3)), state=updated("i32", whole(0, 3)), seen=rows("i32", 4))
@triton.jit
def atomics_return_what_was_there(x: tensor, state: tensor, seen: tensor) -> None:
    a, at = get(x), state + lanes()
    first = tl.atomic_cas(at, a, a + 10)
    tl.debug_barrier()
    second = tl.atomic_add(at, a, scope="cta")
    tl.debug_barrier()
    third = tl.atomic_xchg(at, lanes())
    tl.debug_barrier()
    put_rows(seen, (first, second, third, tl.load(at)))


@case(counter=updated("i32", among(0), 1), out=result("i32", 66 * 128), grid=64)
@triton.jit
def tickets(counter: tensor, out: tensor) -> None:
    """A scalar atomic happens once for the block, and all its threads learn the result."""
    ticket = tl.atomic_add(counter, 1)
    tl.store(out + ticket % 66 * 128 + tl.arange(0, 128), ticket)


@case(
    x=given("i32", NUMBERS),
    parts=result("i32"),
    counter=updated("i32", among(0), 1),
    total=result("i32", 256),
)
@triton.jit
def last_block_sums_up(x: tensor, parts: tensor, counter: tensor, total: tensor) -> None:
    """The atomic releases each block's stores, and acquires them for the one that comes last."""
    put(parts, get(x) * 3)
    tl.debug_barrier()
    if tl.atomic_add(counter, 1, sem="acq_rel") == 3:
        tl.debug_barrier()
        at = tl.arange(0, 4)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
        tl.store(total + tl.arange(0, BLOCK), tl.sum(tl.load(parts + at, cache_modifier=".cg"), 0))


@case(x=given("i32", NUMBERS), lock=updated("i32", among(0), 1), total=updated("i32", NUMBERS, 256))
@triton.jit
def sum_under_a_lock(x: tensor, lock: tensor, total: tensor) -> None:
    """The wait is bounded, so that a wrong build gives a wrong sum rather than a hang."""
    a, at = get(x), total + tl.arange(0, BLOCK)
    tries = 0
    while (tl.atomic_cas(lock, 0, 1) == 1) & (tries < 100_000):
        tries += 1
    tl.store(at, tl.load(at, cache_modifier=".cg") + a)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@case("f32", x=given("f32", whole(0, 3)), state=updated("f32", whole(0, 3)), seen=rows("f32", 2))
@case("i64", x=given("i64", among(-1, 2**40)), state=updated("i64", among(-1, 2**40)), seen=rows("i64", 2))
@triton.jit
def exchanges(x: tensor, state: tensor, seen: tensor) -> None:
    """What a masked atomic returns is defined only where it took place."""
    a, at, inside = get(x), state + lanes(), lanes() % 3 == 0
    put(seen, tl.atomic_cas(at, a, a + 10))
    tl.debug_barrier()
    tl.store(seen + ROW + lanes(), tl.atomic_xchg(at, a - 10, mask=inside), mask=inside)
