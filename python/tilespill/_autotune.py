"""`tilespill prune`, as a hook of `triton.autotune`."""

import json
from typing import Any, TypeVar

from ._command import CompiledKernel, run

Autotuned = TypeVar("Autotuned")


def prune(kernel: Autotuned) -> Autotuned:
    """Spares an autotuner the configs that cannot launch, or that are predicted to lose by their spills.

    Write `@tilespill.prune` above `@triton.autotune`, or call it on a library's kernel. The kernel's own
    `prune_configs_by` comes first.
    """
    tuner = autotuner_in(kernel)
    own_pruning = tuner.prune_configs

    def prune_configs(keywords: dict[str, Any]) -> list[Any]:
        configs = list(own_pruning(keywords))
        if len(configs) < 2 or not is_for_cuda():
            return configs
        compiled, builds = [], []
        for config in configs:
            if (build := compile_config(tuner, config, keywords)) is not None:
                compiled.append(config)
                builds.append(build)
        if not compiled:
            return configs
        judged = json.loads(run("prune", builds, json=True).stdout)["configs"]
        return [config for config, verdict in zip(compiled, judged, strict=True) if not verdict["dropped"]]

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


def is_for_cuda() -> bool:
    """Triton's other back ends make no cubins."""
    from triton.runtime import driver

    return bool(driver.active.get_current_target().backend == "cuda")


def compile_config(tuner: Any, config: Any, keywords: dict[str, Any]) -> CompiledKernel | None:
    """The autotuner then finds it built. None if it fails in a way that the autotuner passes over."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.errors import OutOfResources, PTXASError

    keywords = keywords | config.all_kwargs()
    keywords.pop("warmup", None)
    # Such a hook may set the block shapes of descriptors, which are part of the kernel's signature.
    if config.pre_hook:
        config.pre_hook(tuner.nargs | keywords)
    try:
        compiled: CompiledKernel = tuner.fn.warmup(*tuner.nargs.values(), **keywords)
    except (CompileTimeAssertionFailure, OutOfResources, PTXASError):
        return None
    return compiled
