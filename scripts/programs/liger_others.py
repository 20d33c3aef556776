"""More of Liger-Kernel's operators than liger.py has, forward and backward.

liger_others.py WIDTH...
"""

import sys

import torch
from liger_kernel import ops
from steps import Step, forward_and_backward, random, run
from torch import Tensor

ELEMENTS = 1 << 25
EPSILON = 1e-6
# Of the outputs that an attention residual mixes.
LAYERS = 4


def modulated_norm(x: Tensor, weight: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return ops.LigerModulatedRMSNormFunction.apply(x, weight, scale, shift, EPSILON)


def attention_residual(layers: Tensor, query: Tensor, weight: Tensor) -> Tensor:
    return ops.LigerAttnResFunction.apply(layers, query, weight, EPSILON)


def steps_of(width: int) -> list[Step]:
    rows = ELEMENTS // width
    x, scale, shift, gradient = (random(rows, width) for _ in range(4))
    weight, bias = random(width), random(width)
    return [
        forward_and_backward(ops.LigerSoftmaxFunction.apply, [x], gradient),
        forward_and_backward(ops.LigerReLUSquaredFunction.apply, [x], gradient),
        forward_and_backward(ops.LigerDyTFunction.apply, [x, random(1), weight, bias], gradient),
        forward_and_backward(ops.LigerFusedGateUpSiLUMulFunction.apply, [random(rows, 2 * width)], gradient),
        forward_and_backward(modulated_norm, [x, weight, scale, shift], gradient),
        forward_and_backward(attention_residual, [random(LAYERS, rows, width), weight, bias], gradient),
    ]


torch.manual_seed(0)
run([step for width in sys.argv[1:] for step in steps_of(int(width))], repeats=20)
