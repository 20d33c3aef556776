"""Loops, branches and calls. Bounds come from arguments or from memory, so none is folded away."""

import triton
import triton.language as tl
from cases import COUNT, case, given, result, rows, updated
from triton.language import tensor
from values import among, listed, whole

from kernels.common import BLOCK, ROW, get, lanes, put, put_rows

NUMBERS = whole(-50, 50)
# A start, an end and a step for each block. Half of the ranges are empty.
UPWARD = listed(0, 10, 1, -7, 8, 3, -20, -3, 5, 2, 3, 100, 5, 5, 1, 9, 2, 2, -1, -6, 1, 0, -(2**31), 7)
DOWNWARD = listed(10, 0, 1, 7, -8, 3, -3, -20, 5, 3, 2, 100, 5, 5, 1, 2, 9, 2, -6, -1, 1, 0, 2**30, 7)


@case("i32", bounds=given("i32", UPWARD, (8, 3)), out=result("i32", (8, 2)), grid=8)
@case(
    "i64",
    bounds=given("i64", listed(2**40, 2**40 + 9, 2, -(2**35), 2**35, 2**33), (2, 3)),
    out=result("i64", (2, 2)),
    grid=2,
)
@triton.jit
def loop_upward(bounds: tensor, out: tensor) -> None:
    mine = bounds + 3 * tl.program_id(0)
    start = tl.load(mine)
    trips, history = 0, start * 0 + 1
    for index in range(start, tl.load(mine + 1), tl.load(mine + 2)):
        trips += 1
        history = history * 31 + index // 4 + index % 4
    tl.store(out + 2 * tl.program_id(0), trips)
    tl.store(out + 2 * tl.program_id(0) + 1, history)


@case(bounds=given("i32", DOWNWARD, (8, 3)), out=result("i32", (8, 2)), grid=8)
@triton.jit
def loop_downward(bounds: tensor, out: tensor) -> None:
    mine = bounds + 3 * tl.program_id(0)
    by_one, by_three = 1, 1
    for index in range(tl.load(mine), tl.load(mine + 1), -1):
        by_one = by_one * 31 + index // 2
    for index in range(tl.load(mine), tl.load(mine + 1), -3):
        by_three = by_three * 31 + index % 4
    tl.store(out + 2 * tl.program_id(0), by_one)
    tl.store(out + 2 * tl.program_id(0) + 1, by_three)


@case(x=given("f32", NUMBERS, 4 * COUNT), out=rows("f32", 5))
@triton.jit
def carried_pointers(x: tensor, out: tensor) -> None:
    """Block 0 makes no trip. The scalar pointer starts aligned, and does not stay so."""
    many, one, target = x + lanes(), x, out
    total = tl.zeros([BLOCK], tl.float32)
    for _ in range(tl.program_id(0)):
        total += tl.load(many) * 2 + get(one)
        put(target, total)
        many += ROW
        one += 3
        target += ROW
    put_rows(out + 3 * ROW, (total, tl.load(many) + get(one)))


@case(out=rows("i32", 3), trips=9)
@triton.jit
def carried_values_change_places(out: tensor, trips: tensor) -> None:
    """`falling` starts as an index, and is negative from the second trip."""
    a, b, falling = lanes(), lanes() * 0 + 1, lanes()
    for _ in range(trips):
        a, b = b + falling // 8, a + b
        falling -= 1500
    put_rows(out, (a, b, falling % 16))


@case(x=given("i32", NUMBERS, 2 * COUNT), out=result("i32"), trips=5)
@triton.jit
def nested_loops(x: tensor, out: tensor, trips: tensor) -> None:
    total = tl.zeros([BLOCK], tl.int32)
    for outer in tl.range(trips, num_stages=3):
        for inner in tl.range(outer, trips + tl.program_id(0) - 2, loop_unroll_factor=2):
            if (outer + inner) % 3 == 0:
                total = total * 3 + get(x + inner)
            else:
                total -= get(x + outer * 16)
    put(out, total)


@case(x=given("i32", listed(1, 6, 27, 97), 4), out=result("i32", (4, 2)))
@triton.jit
def while_on_a_scalar(x: tensor, out: tensor) -> None:
    value = tl.load(x + tl.program_id(0))
    steps, peak = 0, value
    while (value != 1) & (steps < 500):
        if value % 2 == 0:
            value //= 2
        else:
            value = 3 * value + 1
        peak = tl.maximum(peak, value)
        steps += 1
    tl.store(out + 2 * tl.program_id(0), steps)
    tl.store(out + 2 * tl.program_id(0) + 1, peak)


@case(x=given("i32", whole(0, 5000)), out=rows("i32", 2))
@triton.jit
def while_on_a_tile(x: tensor, out: tensor) -> None:
    rest = get(x) >> (4 * tl.program_id(0) + 1)
    digits = tl.zeros([BLOCK], tl.int32)
    trips = 0
    while (tl.max(rest, 0) > 0) & (trips < 32):
        digits += rest % 3
        rest //= 3
        trips += 1
    put_rows(out, (digits, rest + trips))


@case(x=given("f32", NUMBERS), y=given("f32", NUMBERS), out=rows("f32", 3))
@triton.jit
def branches(x: tensor, y: tensor, out: tensor) -> None:
    block = tl.program_id(0)
    a = get(x)
    if block == 0:
        value, source = a + 1, x
    elif tl.load(y + block) > 100:
        value, source = a * 0, x
    elif block % 2 == 1:
        value, source = a - get(y), y
        put(out + 2 * ROW, a)
    else:
        value, source = -a, y
    put_rows(out, (value, get(source)))


@case(x=given("i32", NUMBERS), out=rows("i32", 3), last=2)
@triton.jit
def early_returns(x: tensor, out: tensor, last: tensor) -> None:
    block = tl.program_id(0)
    if block > last:
        return
    a = get(x)
    put(out, a)
    if block == 0:
        put(out + ROW, a + 1)
        return
    for trip in range(block):
        a += trip + 5
    put(out + 2 * ROW, a)


@case(x=given("i32", NUMBERS), out=rows("i32", 2))
@triton.jit
def return_from_a_nested_branch(x: tensor, out: tensor) -> None:
    """Three paths meet again after the branch, each with its own value."""
    block = tl.program_id(0)
    a = get(x)
    if block < 3:
        if block == 1:
            return
        if block == 2:
            a *= 7
        put(out, a)
    else:
        a -= 1000
    put(out + ROW, a)


@triton.jit
def scaled_unless_first(a: tensor, block: tensor) -> tensor:
    if block == 0:
        return a
    if block == 1:
        return a * 2
    return a * block + 1


@case(x=given("i32", NUMBERS), out=result("i32"), trips=3)
@triton.jit
def helper_that_returns_early(x: tensor, out: tensor, trips: tensor) -> None:
    a = scaled_unless_first(get(x), tl.program_id(0))
    for trip in range(trips):
        a += scaled_unless_first(a, trip)
    put(out, a)


@triton.jit(noinline=True)
def quotient_and_remainder(a: tensor, b: tensor) -> tl.tuple:
    return a // b, a % b


@triton.jit(noinline=True)
def add_digits(target: tensor, number: tensor) -> None:
    quotient, remainder = quotient_and_remainder(number, number * 0 + 8)
    put(target, get(target) * 3 + quotient + remainder)


@case(x=updated("i32", NUMBERS), number=-77)
@triton.jit
def calls_that_are_not_inlined(x: tensor, number: tensor) -> None:
    add_digits(x, number)
    tl.debug_barrier()
    put(x, get(x) + 1)
    tl.debug_barrier()
    add_digits(x, tl.program_id(0) + 20)


@case(first=given("u32", among(2**31 + 4), 1), out=result("u32", 2), grid=2)
@triton.jit
def loop_over_unsigned_numbers(first: tensor, out: tensor) -> None:
    """The index lies past the signed range."""
    start = tl.load(first) + tl.program_id(0)
    history = start * 0
    for index in range(start, start + 5):
        history = history * 31 + index // 3
    tl.store(out + tl.program_id(0), history)


@case(x=given("i32", NUMBERS, 2 * COUNT), out=rows("i32", 2), trips=4)
@triton.jit
def while_inside_a_loop(x: tensor, out: tensor, trips: tensor) -> None:
    """The inner loop carries a pointer, a truth value and a tile, and at first makes no trip."""
    total, source = tl.zeros([BLOCK], tl.int32), x
    for trip in range(trips):
        left, is_due = trip, trip > tl.program_id(0) - 1
        while is_due & (left > 0):
            total = total * 3 + get(source)
            source += 5
            left -= 1
            is_due = left != 1
    put_rows(out, (total, get(source)))
