"""Registers, spills and advice for GPU kernels, with no GPU. Each function runs the `tilespill` command."""

from ._autotune import prune
from ._baselines import assert_no_new_spills, save_baseline
from ._command import Code, Error
from ._kernels import advise, inspect
from ._records import Advice, Advised, Figures, Kernel
from ._winners import use_winners

__all__ = [
    "Advice",
    "Advised",
    "Code",
    "Error",
    "Figures",
    "Kernel",
    "advise",
    "assert_no_new_spills",
    "inspect",
    "prune",
    "save_baseline",
    "use_winners",
]
