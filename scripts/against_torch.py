"""Holds the Rust kernels on `wgmma` against cuDNN's attention and cuBLAS's GEMM, as torch calls them.

against_torch.py RUN [--sustained SECONDS]

RUN is a built run folder, such as that of `tilespill sweep speed`. Each such kernel in it is launched on
normally distributed tensors, checked in every element, and timed in turn with its peer.
It prints rows for performance.py.
"""

import argparse
import ctypes
import itertools
import json
import statistics
import struct
import time
from collections.abc import Callable
from pathlib import Path

import torch
from cuda.bindings import driver
from runs import Row, record, rows
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Launch = Callable[[], object]
ROUNDS = 30
# Long enough for the host to queue a launch behind it.
GATE_CYCLES = 1_000_000
# Of the largest error in a row, over that row's root mean square. Rounding to fp16 alone gives up to 2e-3.
TOLERANCE = 5e-3


def call(function: Callable[..., tuple[int, ...]], *arguments: object) -> int:
    status, *results = function(*arguments)
    if status != 0:
        raise SystemExit(f"{function.__name__} failed with {status}")
    return results[0] if results else 0


def tensor_map(stored: Row, tensor: Tensor) -> bytes:
    wide, narrow = driver.cuuint64_t, driver.cuuint32_t
    status, encoded = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        len(stored["tile"]),
        tensor.data_ptr(),
        list(map(wide, stored["dimensions"])),
        list(map(wide, stored["strides"])),
        list(map(narrow, stored["tile"])),
        [narrow(1) for _ in stored["tile"]],
        driver.CUtensorMapInterleave(0),
        driver.CUtensorMapSwizzle(stored["swizzle"]),
        driver.CUtensorMapL2promotion(stored["l2_promotion"]),
        driver.CUtensorMapFloatOOBfill(0),
    )
    if status != 0:
        raise SystemExit(f"cuTensorMapEncodeTiled failed with {status}")
    return ctypes.string_at(encoded.getPtr(), 128)


def launcher(run: Path, row: Row, workload: Row, tensors: dict[str, Tensor], factor: float) -> Launch:
    """The row's kernel on these tensors. `factor` takes the place of its one random argument."""
    values = []
    for field in (argument["fields"][0] for argument in workload["arguments"]):
        if "tensor_map" in field:
            values.append(tensor_map(field["tensor_map"], tensors[field["tensor_map"]["base"]["buffer"]]))
        else:
            values.append(bytes.fromhex(field["bytes"]) if "bytes" in field else struct.pack("f", factor))
    pointers = (ctypes.c_char_p * len(values))(*values)
    module = call(driver.cuModuleLoadData, (run / row["cubin"]).read_bytes())
    kernel = call(driver.cuModuleGetFunction, module, row["symbol"].encode())
    shape = workload["launch"]
    shared = shape["dynamic_shared_bytes"]
    most_shared = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    call(driver.cuFuncSetAttribute, kernel, most_shared, shared)
    sides = [*shape["grid"], *shape["block"]]
    return lambda: call(driver.cuLaunchKernel, kernel, *sides, shared, 0, ctypes.addressof(pointers), 0)


def peer_and_answer(params: Row, inputs: list[Tensor]) -> tuple[Launch, Tensor, float]:
    """torch's launch, the right output from f32 arithmetic, and the factor that both use."""
    if len(inputs) == 2:
        a, b = inputs
        product = a @ b
        return lambda: torch.matmul(a, b, out=product), a.float() @ b.float(), 1.0
    heads = [tensor.view(1, params["heads"], params["sequence"], -1) for tensor in inputs]
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        answer = scaled_dot_product_attention(*(tensor.float() for tensor in heads), is_causal=True)

    def cudnn() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return scaled_dot_product_attention(*heads, is_causal=True)

    return cudnn, answer.reshape(inputs[0].shape), params["head_dim"] ** -0.5


def error_of(output: Tensor, answer: Tensor) -> float:
    errors = (output.reshape(answer.shape) - answer).abs().amax(1) / answer.square().mean(1).sqrt()
    return float(errors.max())


def microseconds(launch: Launch, count: int) -> float:
    start, stop = torch.cuda.Event(True), torch.cuda.Event(True)
    start.record()
    for _ in range(count):
        launch()
    stop.record()
    stop.synchronize()
    return float(1e3 * start.elapsed_time(stop) / count)


def single_launches(launches: list[Launch]) -> list[float]:
    """Medians of launches from a cold L2. The GPU rests in between, and so stays below its power limit."""
    flush = torch.empty(
        2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda"
    )
    samples: list[list[float]] = [[] for _ in launches]
    for number in range(ROUNDS):
        for which in range(len(launches))[:: 1 if number % 2 else -1]:
            torch.cuda._sleep(GATE_CYCLES)
            flush.zero_()
            samples[which].append(microseconds(launches[which], 1))
            time.sleep(2e-6 * samples[which][-1])
    return list(map(statistics.median, samples))


def sustained(launches: list[Launch], count: int) -> list[float]:
    """Means of launches back to back, at the power limit. Each has two turns, in opposite orders."""
    microseconds(launches[0], count)
    out = [microseconds(launch, count) for launch in launches]
    back = [microseconds(launch, count) for launch in reversed(launches)]
    return list(map(statistics.mean, zip(out, reversed(back), strict=True)))


def compare(run: Path, alike: list[tuple[Row, Row]], seconds: float) -> None:
    """Prints a line for each of these rows with their workloads, which all have the same problem."""
    first, workload = alike[0]
    tensors = {
        it["name"]: torch.randn(it["shape"], dtype=torch.half, device="cuda") for it in workload["buffers"]
    }
    *inputs, output = tensors.values()
    peer, answer, factor = peer_and_answer(first["params"], inputs)
    launches, errors = [peer], [error_of(torch.as_tensor(peer()), answer)]
    for row, workload in alike:
        launches.append(launcher(run, row, workload, tensors, factor))
        output.fill_(torch.nan)
        launches[-1]()
        errors.append(error_of(output, answer))
        if not errors[-1] < TOLERANCE:
            raise SystemExit(f"{row['motif']} {row['params']} is wrong by {errors[-1]:.1e}")
    timings = [single_launches(launches)]
    if seconds:
        timings.append(sustained(launches, round(1e6 * seconds / timings[0][0])))
    major, minor = divmod(torch.backends.cudnn.version() // 100, 100)
    versions = f"torch {torch.__version__}, cuDNN {major}.{minor}"
    for which, (row, _) in enumerate(alike, 1):
        sides = ("m", "n", "k") if row["motif"] == "matmul" else ("heads", "sequence", "head_dim")
        teraflops = [
            [round(workload["flops"] / times[it] / 1e6, 1) for it in (which, 0)] for times in timings
        ]
        record(
            "tensor cores",
            f"{torch.cuda.get_device_name()}, ptxas {row['assembler_version']}, {versions}",
            motif=row["motif"],
            problem=[row["params"][side] for side in sides],
            size=row["params"]["size"],
            single=teraflops[0],
            sustained=teraflops[1] if seconds else None,
            error=[errors[which], errors[0]],
        )


def main(run: Path, seconds: float) -> None:
    chosen = [
        row
        for row in rows(run)
        if row["status"] == "ok" and row["arch"] == "sm_90" and "sms" in row["params"]
    ]
    loaded = [(row, json.loads((run / row["workload"]).read_text())) for row in chosen]

    def shapes(pair: tuple[Row, Row]) -> list[object]:
        return [pair[0]["motif"], pair[1]["flops"], [buffer["shape"] for buffer in pair[1]["buffers"]]]

    for _, alike in itertools.groupby(sorted(loaded, key=shapes), shapes):
        compare(run, list(alike), seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--sustained", type=float, default=0)
    options = parser.parse_args()
    main(options.run, options.sustained)
