"""Causal flex attention with a soft cap under `torch.compile`, forward and backward.

flex.py HEAD_DIMENSION...
"""

import sys

import torch
from steps import Step, forward_and_backward, random, run
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

BATCH, HEADS, LENGTH = 2, 16, 4096
CAP = 30.0


def soft_cap(score: torch.Tensor, *_: torch.Tensor) -> torch.Tensor:
    return CAP * torch.tanh(score / CAP)


def causal(_batch: torch.Tensor, _head: torch.Tensor, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
    return query >= key


@torch.compile(dynamic=False)
def attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    return flex_attention(query, key, value, score_mod=soft_cap, block_mask=MASK)


def step_of(dimension: int) -> Step:
    *inputs, gradient = (random(BATCH, HEADS, LENGTH, dimension) for _ in range(4))
    return forward_and_backward(attention, inputs, gradient)


torch.manual_seed(0)
MASK = create_block_mask(causal, None, None, LENGTH, LENGTH)
run([step_of(int(dimension)) for dimension in sys.argv[1:]], repeats=100)
