"""Compiles a Triton kernel ahead of time, to PTX, to TTIR alone, or through Triton's Tile IR back end."""

import hashlib
import inspect
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import chains
import triton
import triton_kernels
from triton._C.libtriton import ir, passes
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

# The newest PTX that every CUDA 13 driver reads. Triton's own choice needs the latest driver.
PTX_VERSION = 90
# By the targets that it cannot name.
LATER_PTX_VERSIONS = {107: 94}
# Each kind of scratch memory that a release knows is one more pointer after the kernel's own arguments.
SCRATCH = ("global_scratch_size", "profile_scratch_size")
TYPES = {"f32": "fp32", "f16": "fp16", "u32": "i32"}


def source(request: dict[str, Any]) -> ASTSource:
    """The kernel, specialised as Triton's JIT would for these arguments."""
    constants = request["constants"]
    if request["motif"] == "unroll":
        kernel = chains.unroll(chains.TRITON, constants["CHAINS"])
    else:
        kernel = getattr(triton_kernels, request["motif"])
    types, aligned = [], []
    for array in request["arrays"]:
        element = TYPES[array["element"]]
        descriptor = constants["DESCRIPTOR"]
        types.append(f"tensordesc<{element}{array['tile']}>" if descriptor else f"*{element}")
        aligned.append(not descriptor)
    for scalar in request["scalars"]:
        types.append(TYPES[scalar["kind"]])
        aligned.append(scalar["multiple_of_16"])
    constexprs = {name: constants[name] for name in kernel.arg_names[len(types) :]}
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constexprs), strict=True))
    hints = {(index,): [["tt.divisibility", 16]] for index, yes in enumerate(aligned) if yes}
    return ASTSource(kernel, signature, constexprs, hints)


def portable(ttir: str) -> str:
    """Line information names folders of this machine, which are no part of the result."""
    return re.sub(r'"/[^"\n]*/([^"/\n]*":\d+:\d+)', r'"\1', ttir)


def hash_of(ttir: str) -> str:
    return hashlib.sha256(portable(ttir).encode()).hexdigest()


def build_ttir(kernel: ASTSource, request: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """Runs the first stage of `triton.compile`, which has no way to stop there."""
    target = GPUTarget("cuda", request["sm"], 32)
    backend = make_backend(target)
    parsed = backend.parse_options(options)
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions = backend.get_codegen_implementation(parsed)
    # Triton 3.4 does not take the target.
    targets = [target] if "target" in inspect.signature(kernel.make_ir).parameters else []
    module = kernel.make_ir(*targets, parsed, functions, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, parsed, kernel.language)
    ttir = str(stages["ttir"](module, {}))
    Path(request["output"]).write_text(portable(ttir))
    return {"symbol": kernel.name, "stages": parsed.num_stages, "ttir_hash": hash_of(ttir)}


def without_idle_coalescing(backend: str, request: dict[str, Any]) -> AbstractContextManager[object]:
    """With one element in each thread, this pass has no layout to choose.

    Yet its time grows with the cube of `unroll`'s chains, to four fifths of the whole at 240. A test compares
    the machine code with it and without.
    """
    constants, options = request["constants"], request["options"]
    is_idle = (
        (backend, request["motif"]) == ("triton", "unroll")
        and not constants["DESCRIPTOR"]
        and constants["THREADS"] == 32 * options.get("num_warps", 4)
        and options.get("num_ctas", 1) == 1
    )
    return mock.patch.object(passes.ttgpuir, "add_coalesce") if is_idle else nullcontext()


def build(backend: str, request: dict[str, Any]) -> dict[str, Any]:
    with without_idle_coalescing(backend, request):
        built = build_kernel(backend, source(request), request)
    if any(built.get("scratch_bytes", [])):
        raise NotImplementedError("the kernel needs scratch memory, which a motif's launch does not provide")
    return built


def build_kernel(backend: str, kernel: ASTSource, request: dict[str, Any]) -> dict[str, Any]:
    """Writes the PTX, the TTIR or the cubin to `request["output"]` and says how to launch it."""
    options = {**request["options"], "enable_fp_fusion": True}
    if backend == "ttir-tileir":
        return build_ttir(kernel, request, options)
    if backend == "triton":
        target, artefact = GPUTarget("cuda", request["sm"], 32), "ptx"
        options["ptx_version"] = LATER_PTX_VERSIONS.get(request["sm"], PTX_VERSION)
    else:
        target, artefact = GPUTarget("tileir", request["sm"], 32), "cubin"
    compiled = triton.compile(kernel, target=target, options=options)
    code = compiled.asm[artefact]
    Path(request["output"]).write_bytes(code.encode() if isinstance(code, str) else code)
    facts = compiled.metadata._asdict()
    return {
        "symbol": facts["name"],
        "ttir_hash": hash_of(compiled.asm["ttir"]),
        "warps": facts["num_warps"],
        "shared_bytes": facts.get("shared", 0),
        "tensor_memory_columns": facts.get("tmem_size") or 0,
        "scratch_bytes": [facts[kind] or 0 for kind in SCRATCH if kind in facts],
        "tensor_maps": facts.get("tensordesc_meta") or [],
    }
