"""A case as a workload: the Tile IR kernel's launch, with Triton's own cubin as the reference."""

import math
from pathlib import Path
from random import Random
from typing import Any

from cases import Alias, Array, Case, Descriptor, Scalar
from values import ELEMENTS

Json = dict[str, Any]

NULL_POINTER: Json = {"size": 8, "fields": []}
SCRATCH = "triton_scratch"
# The driver's number for what Triton asks of every tensor map.
L2_PROMOTION_128_BYTES = 2


def pointer(buffer: str, offset: int = 0) -> Json:
    return {"size": 8, "fields": [{"pointer": {"buffer": buffer, "offset": offset}}]}


def number(element: str, value: float) -> Json:
    encoded = ELEMENTS[element].encode(value)
    return {"size": len(encoded), "fields": [{"bytes": encoded.hex()}]}


def strides(array: Array) -> list[int]:
    return [math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape))]


def tensor_map(name: str, descriptor: Descriptor, layout: Json) -> Json:
    """`layout` is what Triton's compiler chose. A tensor map's dimensions go innermost first."""
    size = ELEMENTS[descriptor.array.element].size
    content = {
        "base": {"buffer": name},
        "dimensions": descriptor.sides[::-1],
        "strides": [stride * size for stride in strides(descriptor.array)[-2::-1]],
        "tile": layout["block_size"][::-1],
        "swizzle": layout["swizzle"],
        "l2_promotion": L2_PROMOTION_128_BYTES,
    }
    return {"size": 128, "fields": [{"tensor_map": content}]}


def arguments(case: Case, layouts: list[Json] | None) -> list[Json]:
    """A descriptor starts with a tensor map if there are `layouts`, and else with a pointer."""
    remaining = iter(layouts or [])
    listed = []
    for name, argument in case.passed().items():
        match argument:
            case Array(element=element, skip=skip):
                listed.append(pointer(name, skip * ELEMENTS[element].size))
            case Alias(of=other, skip=skip):
                listed.append(pointer(other, skip * ELEMENTS[case.array_of(name).element].size))
            case Scalar(element=element, value=value):
                listed.append(number(element, value))
            case Descriptor(array=array, sides=sides):
                listed.append(tensor_map(name, argument, next(remaining)) if layouts else pointer(name))
                listed += [number("i32", side) for side in sides]
                listed += [number("i64", stride) for stride in strides(array)]
    return listed


def buffer(case: Case, name: str, reference: Json, folder: Path) -> Json:
    """Writes the buffer's first content into `folder`, if it has any."""
    array = case.arrays()[name]
    element = "u8" if array.element == "bool" else array.element
    described: Json = {"name": name, "element": element, "shape": array.shape, "role": array.role}
    if array.values:
        file = f"{case.name}.{name}.bin"
        values = array.values(Random(file), array.count)
        (folder / file).write_bytes(b"".join(map(ELEMENTS[array.element].encode, values)))
        described["fill"] = {"recorded": file}
    if array.role != "read":
        described["expect"] = {"reference": reference, "tolerance": array.tolerance}
    return described


def workload(case: Case, cubin: str, facts: Json, folder: Path) -> Json:
    """`facts` is the metadata of Triton's build, whose file is `cubin`."""
    grid = (*case.grid, 1, 1)[:3]
    # Triton's kernels take two more pointers: one to memory for the descriptors that they make,
    # and one for a profiler.
    scratch_bytes = facts["global_scratch_size"] * math.prod(grid)
    hidden = [pointer(SCRATCH) if scratch_bytes else NULL_POINTER, NULL_POINTER]
    trusted = {
        "file": cubin,
        "arguments": arguments(case, facts["tensordesc_meta"]) + hidden,
        "launch": {
            "grid": grid,
            "block": [32 * facts["num_warps"], 1, 1],
            "dynamic_shared_bytes": facts["shared"],
        },
    }
    buffers = [buffer(case, name, {"cubin": trusted}, folder) for name in case.arrays()]
    if scratch_bytes:
        buffers.append({"name": SCRATCH, "element": "u8", "shape": [scratch_bytes], "role": "scratch"})
    return {
        "buffers": buffers,
        "arguments": arguments(case, None),
        "launch": {"grid": grid, "block": [1, 1, 1]},
    }
