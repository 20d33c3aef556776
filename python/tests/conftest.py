"""These tests run against an installed wheel, with no Rust on the PATH. `.ci/wheel` sets that up."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture
def checkout():
    return CHECKOUT


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))


@pytest.fixture
def collapsing():
    """PTX that collapses, and the same with the cure, which spills less."""
    shutil.copy(CHECKOUT / "host/tests/fixtures/ptx/collapse_to_32_registers.ptx", "worse.ptx")
    command = "tilespill advise worse.ptx --try-ptxas none --write better.ptx"
    subprocess.run(command.split(), check=True, capture_output=True)
    return "worse.ptx", "better.ptx"


@pytest.fixture
def load_module():
    """Triton reads a kernel's source from its file."""

    def load_module(name, text):
        file = Path(f"{name}.py").resolve()
        file.write_text(text)
        spec = importlib.util.spec_from_file_location(name, file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load_module


@pytest.fixture(scope="session")
def triton():
    """The release that TileSpill fetches for itself."""
    subprocess.run(["tilespill", "setup", "--frontend", "triton", "--assembler", "ptxas"], check=True)
    cache = subprocess.check_output(["tilespill", "cache"], text=True).splitlines()[0]
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    sys.path.append(str(next(Path(cache).glob(f"tools/triton-3.9.0-py{version}-*/triton")).parent))
    import triton

    return triton
