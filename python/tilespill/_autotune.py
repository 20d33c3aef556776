"""`tilespill prune`, as a hook of `triton.autotune`."""

import json
import tempfile
import warnings
from pathlib import Path
from typing import Any, TypeVar

from ._command import run

Autotuned = TypeVar("Autotuned")


def prune(kernel: Autotuned) -> Autotuned:
    """Spares an autotuner the configs that cannot launch, or that are predicted to lose by their spills.

    Write `@tilespill.prune` above `@triton.autotune`, or call it on a library's kernel. The kernel's own
    `prune_configs_by` comes first. If the hook itself fails, it warns and keeps every config.
    """
    tuner = autotuner_in(kernel)
    own_pruning = tuner.prune_configs

    def prune_configs(keywords: dict[str, Any]) -> list[Any]:
        configs = list(own_pruning(keywords))
        try:
            return worth_timing(tuner, configs, keywords) or configs
        except Exception as error:
            warnings.warn(f"tilespill.prune keeps every config, as it failed: {error!r}", stacklevel=2)
            return configs

    tuner.prune_configs = prune_configs
    return kernel


def autotuner_in(kernel: Any) -> Any:
    """`triton.heuristics` may lie round it."""
    layer = kernel
    while not hasattr(layer, "prune_configs"):
        if not hasattr(layer, "fn"):
            raise TypeError(f"{kernel!r} is not autotuned; write @tilespill.prune above @triton.autotune")
        layer = layer.fn
    return layer


def worth_timing(tuner: Any, configs: list[Any], keywords: dict[str, Any]) -> list[Any]:
    if len(configs) < 2 or not is_for_cuda():
        return configs
    compiled, cubins = [], []
    with tempfile.TemporaryDirectory() as folder:
        for number, config in enumerate(configs):
            if (build := compile_config(tuner, config, keywords)) is not None:
                compiled.append(config)
                cubins.append(save(build, Path(folder, f"{number}.cubin")))
        judged = json.loads(run("prune", cubins, json=True).stdout)["configs"] if cubins else []
    return [config for config, verdict in zip(compiled, judged, strict=True) if not verdict["dropped"]]


def is_for_cuda() -> bool:
    """Triton's other back ends make no cubins."""
    from triton.runtime import driver

    return bool(driver.active.get_current_target().backend == "cuda")


def compile_config(tuner: Any, config: Any, keywords: dict[str, Any]) -> Any:
    """The autotuner then finds it built. None if it fails in a way that the autotuner passes over."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.errors import OutOfResources, PTXASError

    keywords = keywords | config.all_kwargs()
    # Such a hook may set the block shapes of descriptors, which are part of the kernel's signature.
    if config.pre_hook:
        config.pre_hook(tuner.nargs | keywords)
    try:
        # Unlike `warmup`, this takes the same way through heuristics in every release.
        return tuner.fn.run(*tuner.nargs.values(), **keywords | {"warmup": True})
    except (CompileTimeAssertionFailure, OutOfResources, PTXASError):
        return None


def save(build: Any, cubin: Path) -> Path:
    """From memory, since Triton's cache may have been emptied."""
    cubin.write_bytes(build.asm["cubin"])
    cubin.with_suffix(".json").write_text(json.dumps(build.metadata._asdict(), default=vars))
    return cubin
