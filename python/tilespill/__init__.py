"""Registers, spills and advice for GPU kernels, with no GPU. Each function runs the `tilespill` command."""

from ._autotune import prune
from ._baselines import assert_no_new_spills, save_baseline
from ._command import Code, Error
from ._kernels import advise, inspect, why
from ._records import Advice, Advised, Explained, Figures, FramePart, Kernel, Peak, Value
from ._winners import use_winners

__all__ = [
    "Advice",
    "Advised",
    "Code",
    "Error",
    "Explained",
    "Figures",
    "FramePart",
    "Kernel",
    "Peak",
    "Value",
    "advise",
    "assert_no_new_spills",
    "inspect",
    "prune",
    "save_baseline",
    "use_winners",
    "why",
]
