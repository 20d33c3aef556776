"""Compiles a cuTile kernel ahead of time, through tileiras, to a cubin."""

import inspect
from typing import Any

import chains
import cuda.tile as ct
import cutile_kernels
from cuda.tile import compilation

TYPES = {"f32": ct.float32, "f16": ct.float16, "u32": ct.int32}


def array_constraint(array: dict[str, Any]) -> compilation.ArrayConstraint:
    """A dense, aligned array that overlaps no other: what the other front ends assume too."""
    outer = len(array["tile"]) - 1
    return compilation.ArrayConstraint(
        TYPES[array["element"]],
        outer + 1,
        index_dtype=ct.int32,
        stride_lower_bound_incl=0,
        alias_groups=(),
        may_alias_internally=False,
        stride_constant=[None] * outer + [1],
        stride_divisible_by=[16] * outer + [1],
        shape_divisible_by=[1] * outer + [16],
        base_addr_divisible_by=16,
    )


def build(_backend: str, request: dict[str, Any]) -> dict[str, Any]:
    """Writes the cubin to `request["output"]` and names its kernel."""
    motif, constants = request["motif"], request["constants"]
    kernel = (
        chains.unroll(chains.CUTILE, constants["CHAINS"])
        if motif == "unroll"
        else getattr(cutile_kernels, motif)
    )
    parameters: list[Any] = [array_constraint(array) for array in request["arrays"]]
    parameters += [compilation.ScalarConstraint(TYPES[scalar["kind"]]) for scalar in request["scalars"]]
    names = list(inspect.signature(kernel._pyfunc).parameters)
    parameters += [constants[name] for name in names[len(parameters) :]]
    convention = compilation.CallingConvention.cutile_python_v1()
    compilation.export_kernel(
        kernel.replace_hints(**request["options"]),
        [compilation.KernelSignature(parameters, convention, symbol=motif)],
        request["output"],
        gpu_code=f"sm_{request['sm']}",
        output_format="cubin",
    )
    return {"symbol": motif}
