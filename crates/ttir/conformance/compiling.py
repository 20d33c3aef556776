"""Compiles a case with stock Triton, which needs no GPU."""

from typing import Any

import triton
from cases import Alias, Array, Case, Descriptor, Scalar
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from values import ELEMENTS

# The releases differ in their default, and the lowering fuses.
OPTIONS = {"enable_fp_fusion": True}


def source(case: Case, constants: dict[str, Any]) -> ASTSource:
    """The kernel, with the hints that Triton's JIT would give for these arguments."""
    signature, hints = {}, {}
    passed = case.passed()
    for index, name in enumerate(case.kernel.arg_names):
        argument = passed.get(name)
        is_multiple_of_16 = False
        match argument:
            case Array() | Alias():
                element = ELEMENTS[case.array_of(name).element]
                signature[name] = f"*{element.triton_name}"
                is_multiple_of_16 = argument.skip * element.size % 16 == 0
            case Descriptor(array=array, tile=tile):
                signature[name] = f"tensordesc<{ELEMENTS[array.element].triton_name}{list(tile)}>"
            case Scalar(element=kind, value=value):
                signature[name] = ELEMENTS[kind].triton_name
                is_multiple_of_16 = isinstance(value, int) and value % 16 == 0
            case None:
                signature[name] = "constexpr"
        if is_multiple_of_16:
            hints[(index,)] = [["tt.divisibility", 16]]
    return ASTSource(case.kernel, signature, case.constants() | constants, hints)


def to_ttir(case: Case, sm: int, constants: dict[str, Any]) -> str:
    """Runs the first stage of `triton.compile`, which has no way to stop there."""
    kernel, target = source(case, constants), GPUTarget("cuda", sm, 32)
    backend = make_backend(target)
    options = backend.parse_options(OPTIONS | case.options)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions = backend.get_codegen_implementation(options)
    module = kernel.make_ir(target, options, functions, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, kernel.language)
    return str(stages["ttir"](module, {}))


def through_ptx(case: Case, sm: int) -> Any:
    """Triton's own build, with its TTIR, its cubin and what it takes to launch that."""
    return triton.compile(source(case, {}), target=GPUTarget("cuda", sm, 32), options=OPTIONS | case.options)
