"""Controls: kernels whose Tile IR build is made wrong on purpose, which the check must notice."""

import triton
import triton.language as tl
from cases import CONTROLS, case, given, result, updated
from triton.language import constexpr, tensor
from values import uniform, whole

from kernels.common import get, lanes, put


@case(into=CONTROLS, x=given("i64", whole(2**60, 2**61)), out=result("i64"), FAULT=False)
@triton.jit
def wrong_in_one_bit_of_one_element(x: tensor, out: tensor, FAULT: constexpr) -> None:
    put(out, get(x) ^ ((lanes() == 777) & FAULT))


@case(into=CONTROLS, x=given("f32", uniform(1, 2)), out=result("f32", ulps=4), FAULT=False)
@triton.jit
def wrong_just_past_the_tolerance(x: tensor, out: tensor, FAULT: constexpr) -> None:
    put(out, get(x) * (1 + 6 * 2.0**-23 if FAULT else 1.0))


@case(into=CONTROLS, x=given("f32", uniform(1, 2)), out=result("f32", ulps=4), FAULT=False)
@triton.jit
def wrong_by_one_store_too_many(x: tensor, out: tensor, FAULT: constexpr) -> None:
    tl.store(out + lanes(), get(x), mask=lanes() < (1001 if FAULT else 1000))


@case(into=CONTROLS, x=updated("i32", whole(1, 9)), FAULT=False)
@triton.jit
def wrong_by_doing_nothing(x: tensor, FAULT: constexpr) -> None:
    if not FAULT:
        put(x, get(x) + 1)
