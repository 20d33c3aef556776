"""What the programs share: repeating a step, and printing its time and a checksum of each result."""

import os
from collections.abc import Callable

import torch

Step = Callable[[], list[torch.Tensor]]
# Compiling, autotuning and a capture's recordings all fall within these.
WARM_UP_STEPS = 8


def random(*shape: int) -> torch.Tensor:
    """In bf16, unless `DTYPE` names another of torch's types."""
    return torch.randn(shape, device="cuda", dtype=getattr(torch, os.environ.get("DTYPE", "bfloat16")))


def forward_and_backward(
    operator: Callable[..., torch.Tensor], inputs: list[torch.Tensor], gradient: torch.Tensor
) -> Step:
    def step() -> list[torch.Tensor]:
        # Some operators overwrite their inputs or the gradient, so each step gets its own.
        leaves = [(-tensor).requires_grad_() for tensor in inputs]
        output = operator(*leaves)
        return [output.detach(), *torch.autograd.grad(output, leaves, -gradient)]

    return step


def checksum(tensor: torch.Tensor) -> int:
    return int(tensor.flatten().view(torch.int16).sum(dtype=torch.int64))


def run(steps: list[Step], repeats: int, in_a_graph: bool = True) -> None:
    """Prints the GPU's milliseconds for `repeats` rounds of all the steps.

    Python launches short kernels more slowly than they run. In a graph, only the GPU's time counts.
    """

    def one_round() -> list[torch.Tensor]:
        return [result for step in steps for result in step()]

    for _ in range(WARM_UP_STEPS):
        results = one_round()
    timed_round: Callable[[], object] = one_round
    if in_a_graph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = one_round()
        timed_round = graph.replay
        timed_round()

    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(repeats):
        timed_round()
    stop.record()
    stop.synchronize()
    print("checksum", *map(checksum, results))
    print("milliseconds", start.elapsed_time(stop))
