"""`tilespill.prune`, with Triton's own autotuner and compiler. Only the driver is a stand-in."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import tilespill

KERNELS = """
import triton
import triton.language as tl

@triton.jit
def norm(x, y, WIDTH: tl.constexpr, BROKEN: tl.constexpr = False):
    tl.static_assert(not BROKEN)
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + at)
    row -= tl.sum(row) / WIDTH
    tl.store(y + at, row * tl.rsqrt(tl.sum(row * row)))

@triton.jit
def product(x, y, depth, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for step in range(depth):
        total += tl.dot(tl.load(x + step * BLOCK * BLOCK + at), tl.load(y + step * BLOCK * BLOCK + at))
    tl.store(y + at, total)
"""


@pytest.fixture
def kernels(triton, load_module):
    driver = mock.MagicMock()
    driver.get_current_device.return_value = 0
    driver.get_current_target.return_value = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    with mock.patch.object(type(triton.runtime.driver), "active", driver):
        yield load_module("kernels", KERNELS)


def kept_by(kernel, triton, dtype, *numbers, **keywords):
    tensors = [triton.runtime.jit.MockTensor(dtype) for _ in range(2)]
    built = tilespill.prune(kernel).warmup(*tensors, *numbers, grid=(1,), **keywords)
    return [(each.metadata.num_warps, each.metadata.num_stages) for each in built]


def test_heavy_spills_are_dropped_and_light_ones_are_left_to_the_timer(triton, kernels):
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 4, 8)]
    norm = triton.autotune(configs, key=[])(kernels.norm)
    assert kept_by(norm, triton, triton.language.float32, WIDTH=32768) == [(4, 3), (8, 3)]

    cubins = sorted(Path("triton").glob("*/norm.cubin"))
    judged = json.loads(subprocess.check_output(["tilespill", "prune", "--json", *cubins]))["configs"]
    spills = {each["threads"]: each["spill_store_bytes"] for each in judged}
    assert "num_warps=8 " in subprocess.check_output(["tilespill", "prune", *cubins], text=True)
    assert spills[32] > spills[128] > spills[256] == 0


def test_a_config_that_cannot_launch_is_dropped_unless_none_can(triton, kernels):
    def kept_of(*stages):
        configs = [triton.Config({"BLOCK": 128}, num_warps=8, num_stages=each) for each in stages]
        return kept_by(triton.autotune(configs, key=[])(kernels.product), triton, triton.language.float16, 64)

    assert kept_of(2, 5) == [(8, 2)]
    assert kept_of(5, 6) == [(8, 5), (8, 6)]


def test_the_kernels_own_pruning_hooks_and_heuristics_still_work(triton, kernels):
    hooked = []
    configs = [
        triton.Config(
            {"BROKEN": broken}, num_warps=warps, pre_hook=lambda given: hooked.append(given["num_warps"])
        )
        for broken, warps in [(True, 2), (False, 4), (False, 8), (False, 16)]
    ]
    own = {"early_config_prune": lambda configs, named, **keywords: configs[:3]}
    with_width = triton.heuristics({"WIDTH": lambda named: 1024})
    inside = triton.autotune(configs, key=[], prune_configs_by=own)(with_width(kernels.norm))
    assert kept_by(inside, triton, triton.language.float32) == [(4, 3), (8, 3)]
    assert hooked == [2, 4, 8]

    outside = with_width(triton.autotune(configs, key=[])(kernels.norm))
    tritons_own = outside.fn.prune_configs
    assert tilespill.prune(outside) is outside and outside.fn.prune_configs != tritons_own
    with pytest.raises(TypeError, match="above @triton.autotune"):
        tilespill.prune(kernels.norm)


def test_another_makers_gpu_keeps_all_its_configs(triton, kernels):
    target = triton.backends.compiler.GPUTarget("hip", "gfx942", 64)
    triton.runtime.driver.active.get_current_target.return_value = target
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 8)]
    norm = tilespill.prune(triton.autotune(configs, key=[])(kernels.norm))
    assert norm.prune_configs({"WIDTH": 32768}) == configs


def test_a_failure_of_the_hook_is_a_warning_and_every_config_stays(triton, kernels, monkeypatch):
    monkeypatch.setenv("TILESPILL_PRICES", "missing.json")
    configs = [triton.Config({}, num_warps=warps) for warps in (1, 8)]
    norm = triton.autotune(configs, key=[])(kernels.norm)
    with pytest.warns(UserWarning, match="keeps every config.*missing.json"):
        assert kept_by(norm, triton, triton.language.float32, WIDTH=32768) == [(1, 3), (8, 3)]


@pytest.mark.parametrize("release", ["3.3.0", "3.5.0"])
def test_the_hook_works_in_older_releases(release, checkout):
    install = f"uv pip install --quiet --python {sys.executable} --target older triton=={release}"
    subprocess.run(install.split(), check=True)
    script = checkout / "python/tests/hook_in_a_release.py"
    printed = subprocess.check_output([sys.executable, script], env=os.environ | {"PYTHONPATH": "older"})
    assert printed.split() == [b"1", b"1", b"1"]
