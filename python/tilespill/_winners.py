"""The winners of `tilespill tune`, loaded by Triton itself."""

import ctypes
import os
import subprocess
import warnings
from typing import Any

from ._command import Error, Path, binary, warn_as_it_did

# From cuda.h.
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76


def use_winners(folder: Path) -> list[str]:
    """Has Triton load the winners in a tuned folder in place of its own builds, as `tilespill run` would.

    Call it before the first launch. The list that it returns gets the name of each kernel as it is swapped.
    """
    from triton.compiler import CompiledKernel
    from triton.runtime import driver

    folder = os.path.abspath(os.path.expanduser(folder))
    names = ask(folder).decode().splitlines()
    swapped: list[str] = []
    tritons_loading = CompiledKernel._init_handles

    def load(compiled: Any) -> None:
        if compiled.module is None and compiled.name in names:
            try:
                gpu = describe(driver.active.get_current_device())
                if winner := ask(folder, *gpu, image=compiled.kernel):
                    compiled.kernel = winner
                    swapped.append(compiled.name)
            except (Error, OSError) as error:
                warnings.warn(f"{compiled.name} runs as it is: {error}", stacklevel=2)
        tritons_loading(compiled)

    CompiledKernel._init_handles = load
    return swapped


def ask(folder: str, *gpu: str, image: bytes = b"") -> bytes:
    """The cubin to load in the image's place on that GPU, if any. With no GPU, the winners' names."""
    done = subprocess.run([binary(), "__winner", folder, *gpu], input=image, capture_output=True)
    if done.returncode != 0:
        raise Error(done.stderr.decode().strip())
    warn_as_it_did(done.stderr.decode())
    return done.stdout


def describe(ordinal: int) -> list[str]:
    """The GPU's name, the 90 of sm_90, and the driver's 13000 for CUDA 13.0."""
    cuda = ctypes.CDLL("libcuda.so.1")
    name = ctypes.create_string_buffer(256)
    device, major, minor, release = (ctypes.c_int() for _ in range(4))
    status = (
        cuda.cuDeviceGet(ctypes.byref(device), ordinal)
        or cuda.cuDeviceGetName(name, len(name), device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        or cuda.cuDeviceGetAttribute(ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device)
        or cuda.cuDriverGetVersion(ctypes.byref(release))
    )
    if status:
        raise Error(f"the driver did not describe GPU {ordinal}, and failed with {status}")
    return [name.value.decode(), str(10 * major.value + minor.value), str(release.value)]
