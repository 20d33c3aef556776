"""Operators of flash-linear-attention, forward and backward. It needs `pip install fla-core==0.6.2`.

linear_attention.py HEAD_SIZE OPERATOR...
"""

import sys
from collections.abc import Callable

import torch
from fla import ops
from steps import forward_and_backward, random, run
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

BATCH, LENGTH, HEADS = 4, 4096, 16


def gla(q: Tensor, k: Tensor, v: Tensor, gate: Tensor) -> Tensor:
    return ops.chunk_gla(q, k, v, logsigmoid(gate))[0]


def delta_rule(q: Tensor, k: Tensor, v: Tensor, gate: Tensor) -> Tensor:
    return ops.chunk_delta_rule(q, normalize(k, dim=-1), v, gate[..., 0].sigmoid())[0]


def gated_delta_rule(q: Tensor, k: Tensor, v: Tensor, gate: Tensor) -> Tensor:
    decay, beta = logsigmoid(gate[..., 1].float()), gate[..., 0].sigmoid()
    return ops.chunk_gated_delta_rule(q, normalize(k, dim=-1), v, decay, beta)[0]


def kda(q: Tensor, k: Tensor, v: Tensor, gate: Tensor) -> Tensor:
    return ops.chunk_kda(q, normalize(k, dim=-1), v, logsigmoid(gate.float()), gate[..., 0].sigmoid())[0]


OPERATORS: dict[str, Callable[..., Tensor]] = {
    it.__name__: it for it in (gla, delta_rule, gated_delta_rule, kda)
}

torch.manual_seed(0)
*inputs, gradient = (random(BATCH, LENGTH, HEADS, int(sys.argv[1])) for _ in range(5))
run([forward_and_backward(OPERATORS[name], inputs, gradient) for name in sys.argv[2:]], repeats=10)
