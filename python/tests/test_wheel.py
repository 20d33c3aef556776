"""The command, as the wheel installs it."""

import os
import re
import shutil
import subprocess
import zipfile

WHEEL = os.environ["TILESPILL_WHEEL"]


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True)


def test_there_is_no_rust_here_and_what_needs_it_says_so():
    assert shutil.which("cargo") is None and shutil.which("rustc") is None
    ran = run("tilespill", "sweep", "quick", "--arch", "sm_90", "--no-gpu")
    assert ran.returncode == 2 and "kernels in Rust need it" in ran.stderr
    assert re.search(r"unroll +sm_90 +ptx +\d+ +\d+", ran.stdout), ran.stdout


def test_inspect_and_advise(collapsing):
    worse, _ = collapsing
    assert "heavy spills with few registers" in run("tilespill", "inspect", worse).stdout
    assert ".minnctapersm 1" in run("tilespill", "advise", worse, "--try-ptxas", "none").stdout


def test_a_triton_sweep(checkout):
    flags = ["--no-gpu", "--frontend", "triton", "--arch", "sm_90"]
    ran = run("tilespill", "sweep", checkout / "examples/triton/norm.toml", *flags)
    assert ran.returncode == 0 and "Spill onsets" in ran.stdout, ran.stderr


def test_uvx_runs_it(collapsing):
    ran = run("uvx", "--no-cache", "--from", WHEEL, "tilespill", "inspect", collapsing[0])
    assert ran.returncode == 0 and "1 kernel" in ran.stdout, ran.stderr


def test_neither_the_binary_nor_its_recording_library_needs_a_newer_glibc_than_the_wheel_says():
    assert "manylinux_2_28" in WHEEL
    with zipfile.ZipFile(WHEEL) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/scripts/tilespill"))
        binary = wheel.read(name)
    assert b"InitializeInjection" in binary
    assert max(int(minor) for minor in re.findall(rb"GLIBC_2\.(\d+)", binary)) <= 28
