"""Liger-Kernel's norms and GLUs, forward and backward. It needs `pip install liger-kernel==0.8.5`.

liger.py WIDTH...
"""

import sys

import torch
from liger_kernel import ops
from steps import Step, forward_and_backward, random, run

ELEMENTS = 1 << 26
EPSILON = 1e-6


def layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return ops.LigerLayerNormFunction.apply(x, weight, bias, EPSILON)


def rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return ops.LigerRMSNormFunction.apply(x, weight, EPSILON)


def add_rms_norm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    normed, summed = ops.LigerFusedAddRMSNormFunction.apply(x, residual, weight, EPSILON)
    return normed + summed


def poly_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return ops.LigerPolyNormFunction.apply(x, weight, bias, EPSILON)


def steps_of(width: int) -> list[Step]:
    x, other, gradient = (random(ELEMENTS // width, width) for _ in range(3))
    weight, bias = random(width), random(width)
    return [
        forward_and_backward(layer_norm, [x, weight, bias], gradient),
        forward_and_backward(rms_norm, [x, weight], gradient),
        forward_and_backward(add_rms_norm, [x, other, weight], gradient),
        forward_and_backward(poly_norm, [x, random(3), random()], gradient),
        forward_and_backward(ops.LigerGELUMulFunction.apply, [x, other], gradient),
        forward_and_backward(ops.LigerSiLUMulFunction.apply, [x, other], gradient),
    ]


torch.manual_seed(0)
run([step for width in sys.argv[1:] for step in steps_of(int(width))], repeats=100)
