"""A user's cuTile kernel: what it declares, and its code for one point."""

import functools
import hashlib
import inspect
import io
import json
import re
from typing import Any

import cuda.tile as ct
import source
from cuda.tile import compilation
from source import Json, Mistake, WrongType

ELEMENTS = {
    "fp64": "float64",
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "u1": "bool_",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def marks_of(declared: Any) -> tuple[list[bool], list[Any]]:
    """Which parameters are constants, and each one's type of index. cuTile has no public way to ask."""
    if hasattr(declared, "parameter_annotations"):
        marks = declared.parameter_annotations
        arrays = [getattr(each, "array", None) for each in marks]
        index_types = [array.index_dtype if array else ct.int32 for array in arrays]
        return [getattr(each, "constant", False) for each in marks], index_types
    # Before 1.5 there are masks, and before 1.4 every index has 32 bits.
    are_constant = list(declared.constant_parameter_mask)
    are_wide = getattr(declared, "int64_index_parameter_mask", [False] * len(are_constant))
    return are_constant, [ct.int64 if is_wide else ct.int32 for is_wide in are_wide]


class Kernel:
    def __init__(self, location: Json) -> None:
        module = source.load(location)
        layers = source.find(
            module, location["kernel"], lambda layer: isinstance(layer, ct.kernel), "cuTile kernel"
        )
        self.kernel = layers[-1]
        declared = self.kernel._annotated_function
        self.name = declared.pyfunc.__name__
        self.parameters = dict(declared.pysig.parameters)
        are_constant, self.index_types = marks_of(declared)
        self.constants = [name for name, is_one in zip(self.parameters, are_constant, strict=True) if is_one]

    def outline(self) -> Json:
        return {
            "constants": self.constants,
            "required": [
                name for name in self.constants if self.parameters[name].default is inspect.Parameter.empty
            ],
            "arguments": [
                {"name": name, "needs_a_type": True} for name in self.parameters if name not in self.constants
            ],
        }

    def constraints(self, request: Json) -> list[Any]:
        constraints = []
        for name, parameter in self.parameters.items():
            if name in request["constants"]:
                constraints.append(
                    compilation.ConstantConstraint(source.constant(request["constants"][name], "ct.", ct))
                )
            elif name in self.constants:
                constraints.append(compilation.ConstantConstraint(parameter.default))
            else:
                constraints.append(self.constraint(name, request["types"][name]))
        return constraints

    def constraint(self, name: str, given: Json) -> Any:
        element = getattr(ct, ELEMENTS[given["element"]])
        if given["kind"] == "scalar":
            return compilation.ScalarConstraint(element)
        if given["kind"] != "pointer":
            raise WrongType(f"`{name}` is a descriptor, and cuTile takes arrays")
        # A dense array that overlaps no other. An aligned one has rows of a multiple of as many elements.
        outer, alignment = given["rank"] - 1, given["alignment"]
        return compilation.ArrayConstraint(
            element,
            given["rank"],
            index_dtype=self.index_types[list(self.parameters).index(name)],
            stride_lower_bound_incl=0,
            alias_groups=(),
            may_alias_internally=False,
            stride_constant=[None] * outer + [1],
            stride_divisible_by=[alignment] * outer + [1],
            shape_divisible_by=[1] * outer + [alignment],
            base_addr_divisible_by=alignment,
        )

    def export(self, request: Json, output: str | io.BytesIO, output_format: str) -> None:
        convention = compilation.CallingConvention.cutile_python_v1()
        compilation.export_kernel(
            self.kernel.replace_hints(**request["options"]),
            [compilation.KernelSignature(self.constraints(request), convention, symbol=self.name)],
            output,
            gpu_code=f"sm_{request['sm']}",
            output_format=output_format,
        )


def reason(error: Exception) -> str:
    """What cuTile objects to and where, without its excerpt of the source."""
    places = re.findall(r'([^/"]+)", line (\d+)', str(error))
    return str(error).splitlines()[0] + "".join(f", at {file}:{line}" for file, line in places[-1:])


@functools.cache
def kernel_at(location: str) -> Kernel:
    return Kernel(json.loads(location))


def build(_backend: str, request: Json) -> Json:
    kernel, step = kernel_at(json.dumps(request["source"])), request["step"]
    if step == "outline":
        return kernel.outline()
    if step == "build":
        kernel.export(request, request["output"], "cubin")
        passed = [
            name
            for name in kernel.parameters
            if name in request["types"] and name not in request["constants"]
        ]
        return {"symbol": kernel.name, "arguments": passed}
    bytecode = io.BytesIO()
    try:
        kernel.export(request, bytecode, "tileir_bytecode")
    except ct.TileError as error:
        if re.search(r"\brank\b|Expected an array", reason(error)):
            raise WrongType(reason(error)) from error
        if step == "rehearse":
            # Other points may well compile, and this one's row will say what is wrong with it.
            return {}
        raise Mistake(reason(error)) from error
    # The level of optimisation is an option of tileiras, and so is not in the bytecode.
    return {
        "fingerprint": f"{hashlib.sha256(bytecode.getvalue()).hexdigest()} {kernel.kernel._compiler_options}"
    }
