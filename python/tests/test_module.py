"""`import tilespill`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tilespill

GPUS = ["sm_90", "sm_120"]
NORM = """
import triton
import triton.language as tl

@triton.jit
def norm(x, y, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + at)
    row -= tl.sum(row) / WIDTH
    tl.store(y + at, row * tl.rsqrt(tl.sum(row * row)))
"""


@pytest.fixture
def compile_norm(triton, load_module):
    module = load_module("norm", NORM)

    def compile_norm(width):
        signature = {"x": "*fp32", "y": "*fp32", "WIDTH": "constexpr"}
        aligned = {(index,): [["tt.divisibility", 16]] for index in (0, 1)}
        source = triton.compiler.ASTSource(module.norm, signature, {"WIDTH": width}, aligned)
        return triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32))

    return compile_norm


def test_why_names_the_tensor_that_fills_a_compiled_kernel(compile_norm, tmp_path):
    (kernel,) = tilespill.why(compile_norm(32768), arch="sm_120", html=tmp_path / "why.html")
    largest = kernel["peaks"][0]["values"][0]
    assert largest["name"] == "row" and largest["words"] >= 230 and largest["spilled"] > 0
    assert kernel["changes"] and "</i>row</span>" in (tmp_path / "why.html").read_text()


def test_a_compiled_triton_kernel_has_figures_for_each_gpu_and_advice(compile_norm):
    kernel = compile_norm(32768)
    found = tilespill.inspect(kernel, arch=GPUS)
    assert sorted(each["arch"] for each in found) == sorted(GPUS)
    assert all(each["spill_store_bytes"] > 0 and each["config"]["num_warps"] == 4 for each in found)

    (advised,) = tilespill.advise(kernel)
    assert advised["advice"][0]["after"]["spill_store_bytes"] < advised["spill_store_bytes"]
    for record, fields in [(advised, tilespill.Advised), (advised["advice"][0], tilespill.Advice)]:
        assert fields.__required_keys__ <= record.keys()
    (rewritten,) = tilespill.advise(kernel, rewrite=True)
    offers = [any("rewrite=" in each["key"] for each in it["advice"]) for it in (advised, rewritten)]
    assert offers == [False, True]

    compile_norm(1024)
    assert [each["spill_store_bytes"] > 0 for each in tilespill.inspect(Path("triton"))] == [True, False]


def test_the_assertion_fails_on_a_new_spill_alone(compile_norm):
    with pytest.raises(tilespill.Error, match="save_baseline"):
        tilespill.assert_no_new_spills(compile_norm(1024), "norm.json", arch=GPUS)
    tilespill.save_baseline(compile_norm(1024), "norm.json", arch=GPUS)
    # It has more registers and a lower occupancy, and no spills.
    tilespill.assert_no_new_spills(compile_norm(16384), "norm.json", arch=GPUS)
    with pytest.raises(AssertionError, match=r"spill stores \+\d+"):
        tilespill.assert_no_new_spills(compile_norm(32768), "norm.json", arch=GPUS)


def test_the_assertion_wants_a_launch_even_if_the_baseline_had_none(collapsing):
    worse, _ = collapsing
    tilespill.save_baseline(worse, "k.json", arch="sm_120", dynamic_shared=200_000)
    with pytest.raises(AssertionError, match="must launch on sm_120, but one block needs more shared memory"):
        tilespill.assert_no_new_spills(worse, "k.json", arch="sm_120", dynamic_shared=200_000)


def test_faults_are_errors_or_warnings_and_names_stay_names(collapsing):
    with pytest.raises(tilespill.Error, match="missing.cubin"):
        tilespill.inspect("missing.cubin")
    with pytest.raises(TypeError, match="neither a path nor a compiled kernel"):
        tilespill.inspect(print)
    shutil.copy(collapsing[0], "--top=0 $(x).ptx")
    assert len(tilespill.inspect("--top=0 $(x).ptx")) == 1
    Path("cut.cubin").write_bytes(b"\x7fELF")
    with pytest.warns(UserWarning, match="cut.cubin was not read"):
        tilespill.inspect(".")
    with pytest.warns(UserWarning, match="has no kernels"):
        assert tilespill.inspect(collapsing[0], kernel="--nothing") == []


def test_a_baseline_may_lie_in_a_new_folder_of_the_home(collapsing, monkeypatch, tmp_path):
    cache = subprocess.check_output(["tilespill", "cache"], text=True).splitlines()[0]
    monkeypatch.setenv("TILESPILL_CACHE", cache)
    monkeypatch.setenv("HOME", str(tmp_path))
    worse, better = (f"~/{name}" for name in collapsing)
    tilespill.save_baseline(better, "~/new/k.json")
    assert Path("new/k.json").exists()
    with pytest.raises(AssertionError, match="spill stores"):
        tilespill.assert_no_new_spills(worse, "~/new/k.json")


def test_the_manuals_test_runs(triton, checkout, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (checkout / "docs/python.md").read_text(), re.DOTALL)
    (example,) = [block for block in blocks if "def test_" in block]
    shutil.copy(checkout / "examples/triton/norm.py", "norm.py")
    monkeypatch.syspath_prepend(Path.cwd())
    for text in (example.replace("assert_no_new_spills", "save_baseline"), example):
        defined = {}
        exec(text, defined)
        defined["test_norm_fits_blackwell"]()
    assert len(json.loads(Path("tests/norm.json").read_text())["kernels"]) == 3


def test_winners_are_taken_only_from_a_tuned_folder(triton):
    loading = triton.compiler.CompiledKernel._init_handles
    with pytest.raises(tilespill.Error, match="no tuned.json"):
        tilespill.use_winners(".")
    assert triton.compiler.CompiledKernel._init_handles is loading


def test_a_full_disk_leaves_the_old_baseline_whole(collapsing):
    worse, better = collapsing
    tilespill.save_baseline(better, "baseline.json")
    old = Path("baseline.json").read_text()
    tilespill.inspect(worse)
    # Once the command has answered, a limit on file size fails writes as a full disk does.
    script = f"""
import resource, subprocess, tilespill
def run(*args, run=subprocess.run, **keywords):
    done = run(*args, **keywords)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    return done
subprocess.run = run
tilespill.save_baseline({worse!r}, "baseline.json")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "File too large" in done.stderr
    assert Path("baseline.json").read_text() == old and not list(Path().glob(".partial-*"))


def test_a_module_without_its_wheel_takes_the_program_on_the_path(checkout, collapsing):
    def inspect_with(path):
        script = f"import tilespill; print(len(tilespill.inspect({collapsing[0]!r})))"
        variables = os.environ | {"PYTHONPATH": str(checkout / "python"), "PATH": path}
        command = [sys.executable, "-S", "-B", "-c", script]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    assert inspect_with(os.environ["PATH"]).stdout == "1\n"
    assert "nor on the PATH" in inspect_with("/nowhere").stderr
