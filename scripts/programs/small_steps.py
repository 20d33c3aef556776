"""Adds to a small tensor again and again, so that only PyTorch and the launches count.

small_steps.py COUNT
"""

import sys
import time

import torch

total = torch.zeros(1024, device="cuda").add_(1)
torch.cuda.synchronize()
began = time.perf_counter()
for _ in range(int(sys.argv[1])):
    total.add_(1)
print("checksum", total.sum().item())
print("milliseconds", 1000 * (time.perf_counter() - began))
