"""Kernels that have no faithful form in Tile IR. The error must name the marked operation and its line."""

import triton
import triton.language as tl
from cases import REFUSALS, Descriptor, case, given, result
from triton.language import constexpr, tensor
from triton.language.extra import libdevice
from values import uniform, whole

from kernels.common import get, put, put_flat


@case(into=REFUSALS, x=given("i32", whole(0, 15)), out=result("i32", 64))
@triton.jit
def refused_histogram(x: tensor, out: tensor) -> None:
    a = get(x)
    put_flat(out, tl.histogram(a, 16))  # refused: tt.histogram


@case(into=REFUSALS, x=given("i32", whole(0, 15)), out=result("i32"))
@triton.jit
def refused_inline_assembly(x: tensor, out: tensor) -> None:
    a = get(x)
    code: constexpr = "brev.b32 $0, $1;"
    b = tl.inline_asm_elementwise(code, "=r,r", [a], tl.int32, True, 1)  # refused: tt.elementwise_inline_asm
    put(out, b)


@triton.jit
def report(a: tensor) -> None:
    tl.device_print("a", a)  # refused: tt.print


@case(into=REFUSALS, x=given("i32", whole(0, 15)), trips=2)
@triton.jit
def refused_print_in_a_helper_in_a_loop(x: tensor, trips: tensor) -> None:
    for _ in range(trips):
        report(get(x))


@case(into=REFUSALS, x=given("f32", uniform(0, 9)), out=result("f32"))
@triton.jit
def refused_libdevice_call(x: tensor, out: tensor) -> None:
    a = get(x)
    put(out, libdevice.j0(a))  # refused: __nv_j0f


SOURCE = Descriptor(given("f32", uniform(0, 9), (64, 32)), sides=(64, 32), tile=(16, 32))


@case(into=REFUSALS, x=SOURCE, y=SOURCE, out=result("f32", 2048))
@triton.jit
def refused_choice_of_descriptors(x: tl.tensor_descriptor, y: tl.tensor_descriptor, out: tensor) -> None:
    chosen = x
    if tl.program_id(0) % 2 == 0:  # refused: arith.select
        chosen = y
    put_flat(out, chosen.load([0, 0]))
