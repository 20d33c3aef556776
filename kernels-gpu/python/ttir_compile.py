"""Compiles stored TTIR to PTX."""

from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget


def build(_backend: str, request: dict[str, Any]) -> dict[str, Any]:
    """Writes the PTX to `request["output"]` and says how to launch it."""
    output = Path(request["output"])
    source = output.with_suffix(".ttir")
    source.write_text(request["ttir"])
    target = GPUTarget("cuda", request["sm"], 32)
    compiled = triton.compile(str(source), target=target, options=request["options"])
    output.write_text(compiled.asm["ptx"])
    facts = compiled.metadata._asdict()
    return {
        "symbol": facts["name"],
        "warps": facts["num_warps"],
        "shared_bytes": facts["shared"],
        "tensor_memory_columns": facts.get("tmem_size") or 0,
    }
