"""Imports a user's file or module, and finds the kernel in it. A worker does so for one source alone."""

import difflib
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

Json = dict[str, Any]


class Mistake(Exception):
    """Something for the user to mend. The host shows it as it is."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}; fix: {fix}" if fix else problem)


class WrongType(Mistake):
    """The kernel uses an argument in a way that its type rules out. The host adds the signature."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"the signature does not fit: {problem}")


def load(location: Json) -> ModuleType:
    """Imports the source as its author would run it, but under another name than `__main__`."""
    hide_the_worker()
    # Bytecode would litter the user's folders, and is stale after an edit within the same second.
    sys.dont_write_bytecode = True
    os.chdir(location["folder"])
    sys.argv = [location.get("file") or location["module"]]
    try:
        if "module" in location:
            sys.path.insert(0, location["folder"])
            return importlib.import_module(location["module"])
        return load_file(Path(location["file"]).resolve())
    except ModuleNotFoundError as error:
        raise Mistake(f"importing it failed: {error}", "name a Python that has it with --python") from error
    except (Exception, SystemExit) as error:
        fix = 'mend that, or move what needs a GPU under `if __name__ == "__main__":`'
        raise Mistake(
            f"importing it failed{place_of(error)}: {type(error).__name__}: {error}", fix
        ) from error


def hide_the_worker() -> None:
    """The user's own `worker` or `source` must not resolve to ours."""
    own_folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != own_folder]
    for file in own_folder.glob("*.py"):
        sys.modules.pop(file.stem, None)


def load_file(path: Path) -> ModuleType:
    names, root = [] if path.stem == "__init__" else [path.stem], path.parent
    while (root / "__init__.py").is_file():
        names.insert(0, root.name)
        root = root.parent
    sys.path.insert(0, str(root))
    if root != path.parent:
        # Relative imports work only under its full name. Its siblings may be imported plainly too.
        sys.path.append(str(path.parent))
        module = importlib.import_module(".".join(names))
        if Path(module.__file__ or "").resolve() != path:
            raise ImportError(f"its name leads to another file, {module.__file__}")
        return module
    spec = importlib.util.spec_from_file_location("tilespill_source", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def place_of(error: BaseException) -> str:
    """The innermost line that a module ran at its top level."""
    lines = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" at {Path(lines[-1].filename).name}:{lines[-1].lineno}" if lines else ""


def layers_of(wrapped: Any) -> list[Any]:
    """An object and all that it wraps, from the outside in."""
    layers: list[Any] = []
    while wrapped is not None and not any(wrapped is layer for layer in layers):
        layers.append(wrapped)
        inner = (getattr(wrapped, "__dict__", {}).get(name) for name in ("fn", "__wrapped__", "kernel"))
        wrapped = next((found for found in inner if found is not None), None)
    return layers


def find(module: ModuleType, name: str, is_kernel: Callable[[Any], bool], kind: str) -> list[Any]:
    """The layers of the kernel of this name, down to the one that `is_kernel`."""
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    layers = layers_of(found)
    for depth, layer in enumerate(layers):
        if is_kernel(layer):
            return layers[: depth + 1]
    kernels = [key for key, value in list(vars(module).items()) if any(map(is_kernel, layers_of(value)))]
    problem = f"it has no `{name}`" if found is None else f"`{name}` is no {kind}"
    raise Mistake(
        problem,
        choose(name, kernels) if kernels else f"choose a front end for its language; it has no {kind}",
    )


def choose(wrong: str, known: Iterable[str]) -> str:
    names = list(known)
    near = "".join(f"did you mean `{name}`? " for name in difflib.get_close_matches(wrong, names, n=1))
    return f"{near}Choose from: {', '.join(names)}"


def constant(value: Any, prefix: str, language: ModuleType) -> Any:
    """The sweep file has no type for a fraction or for `tl.float32`, so those arrive as text."""
    if not isinstance(value, str):
        return value
    if value.startswith(prefix):
        if not hasattr(language, value.removeprefix(prefix)):
            raise Mistake(f"there is no `{value}`", f'write a type such as "{prefix}float32"')
        return getattr(language, value.removeprefix(prefix))
    try:
        return value if value.isdigit() else float(value)
    except ValueError:
        return value
