"""A user's Triton kernel: what it declares, and its code for one point."""

import functools
import inspect
import json
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import source
import triton
import triton.language as tl
import triton_compile
from source import Json, Mistake, WrongType
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError
from triton.runtime import Autotuner, Heuristics, JITFunction

# The options that a config or a heuristic may set, with the axes that stand for them.
AXES = {"num_warps": "num_warps", "num_stages": "num_stages", "num_ctas": "num_ctas", "maxnreg": "max_regs"}


class AbsentGpu:
    """Stands in for Triton's driver, so that code which asks for the GPU hears of the sweep's."""

    def __init__(self, sm: int) -> None:
        self.sm = sm

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.sm, 32)

    def get_current_device(self) -> int:
        return 0

    def get_active_torch_device(self) -> str:
        return "cpu"


class Unknown:
    """An argument as a heuristic sees it: it is not None, and any other question about it fails."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def refuse(self, *_: object) -> NoReturn:
        raise ValueError(f"it needs the value of `{self.__name}`")

    __getattr__ = __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __index__ = refuse
    __add__ = __sub__ = __mul__ = __mod__ = __floordiv__ = __truediv__ = refuse


def load(location: Json) -> ModuleType:
    """Libraries that cope without a GPU break if they are told of one, so the stand-in is the second try."""
    try:
        return source.load(location)
    except Mistake as mistake:
        if "active drivers" not in str(mistake):
            raise
    triton.runtime.driver.set_active(AbsentGpu(location["sm"]))
    return source.load(location)


class Kernel:
    def __init__(self, location: Json) -> None:
        is_jitted: Callable[[Any], bool] = lambda layer: isinstance(layer, JITFunction)  # noqa: E731
        layers = source.find(load(location), location["kernel"], is_jitted, "Triton kernel")
        self.function = layers[-1]
        if "Gluon" in type(self.function).__name__:
            raise Mistake("it is a Gluon kernel, which has no TTIR", "run it, and `inspect` Triton's cache")
        self.configs = [
            config for layer in layers if isinstance(layer, Autotuner) for config in layer.configs
        ]
        self.heuristics: dict[str, Callable[[Json], Any]] = {}
        for layer in layers:
            if isinstance(layer, Heuristics):
                self.heuristics.update(layer.values)

    def outline(self) -> Json:
        constants = [parameter for parameter in self.function.params if parameter.is_constexpr]
        others = [parameter for parameter in self.function.params if not parameter.is_constexpr]
        return {
            "constants": [parameter.name for parameter in constants],
            "required": [each.name for each in constants if not self.has_a_value(each)],
            "arguments": [
                {"name": each.name, "needs_a_type": not (own_type(each) or self.has_a_value(each))}
                for each in others
            ],
            "configs": [settings_of(config) for config in self.configs],
        }

    def has_a_value(self, parameter: Any) -> bool:
        """Whether it is a constant even if the sweep says nothing of it."""
        if parameter.is_constexpr:
            return parameter.name in self.heuristics or parameter.default is not inspect.Parameter.empty
        return parameter.default is None

    def specialise(self, request: Json) -> tuple[ASTSource, Json]:
        """The kernel and its options, as Triton's JIT would have them for such arguments."""
        values = {name: source.constant(value, "tl.", tl) for name, value in request["constants"].items()}
        types, hints = {}, {}
        for index, parameter in enumerate(self.function.params):
            name, given = parameter.name, request["types"].get(parameter.name)
            if name in values:
                continue
            if given:
                types[name], divisor = spell(given)
            elif self.has_a_value(parameter):
                if name not in self.heuristics:
                    values[name] = getattr(parameter.default, "value", parameter.default)
                continue
            elif types.setdefault(name, own_type(parameter)):
                divisor = 16 if types[name].startswith("*") else 1
            else:
                raise Mistake(f"`{name}` has no value", "set it in `constants`")
            is_exempt = parameter.do_not_specialize or parameter.do_not_specialize_on_alignment
            if divisor > 1 and not is_exempt:
                hints[(index,)] = [["tt.divisibility", divisor]]
        # As in a launch, a constant that is named like an option sets that too.
        options = {**{name: values[name] for name in AXES if name in values}, **request["options"]}
        self.apply_heuristics(values, options, types)
        signature = {name: types.get(name, "constexpr") for name in self.function.arg_names}
        return ASTSource(self.function, signature, values, hints), options

    def apply_heuristics(self, values: Json, options: Json, types: Json) -> None:
        """Adds what the sweep has left open."""
        for name, heuristic in self.heuristics.items():
            if name in values or name in options or name in types:
                continue
            try:
                value = heuristic({**{each: Unknown(each) for each in types}, **options, **values})
                if isinstance(value, Unknown):
                    value.refuse()
            except Exception as error:
                fix = f"set `{AXES.get(name, name)}` as an axis" + (
                    "" if name in AXES else " or in `constants`"
                )
                raise Mistake(
                    f"the heuristic for `{name}` gives no answer ahead of a launch: {error}", fix
                ) from error
            if name in AXES:
                options[name] = value
            if name in self.function.arg_names:
                values[name] = value


def own_type(parameter: Any) -> str:
    """The type of a parameter that is annotated with one, as in `n: tl.int64`."""
    return str(parameter.annotation_type)


def spell(given: Json) -> tuple[str, int]:
    """A type in Triton's words, and what the argument is a multiple of."""
    if given["kind"] == "descriptor":
        return f"tensordesc<{given['element']}{given['tile']}>", 1
    if given["kind"] == "pointer":
        return f"*{given['element']}", given["alignment"]
    return given["element"], given["multiple_of"]


def settings_of(config: Any) -> Json:
    """A config as values of axes."""
    settings = {}
    for name, value in config.all_kwargs().items():
        if isinstance(value, tl.dtype):
            value = f"tl.{value.codegen_name()}"
        elif isinstance(value, float):
            value = repr(value)
        elif not isinstance(value, bool | int | str | None):
            raise Mistake(
                f"a config sets `{name}` to {value!r}, which no axis can hold", "write autotune = false"
            )
        settings[AXES.get(name, name)] = value
    return settings


def reason(error: BaseException) -> str:
    """What Triton objects to and where, without its page of source."""
    line = ""
    while True:
        if isinstance(error, CompilationError) and error.src and hasattr(error.node, "lineno"):
            line = f", in `{error.src.splitlines()[error.node.lineno - 1].strip()}`"
        if not isinstance(error, CompilationError) or error.__cause__ is None:
            break
        error = error.__cause__
    message = error.error_message if isinstance(error, CompilationError) else str(error)
    return f"{message or type(error).__name__}{line}"


@functools.cache
def kernel_at(location: str) -> Kernel:
    return Kernel(json.loads(location))


def build(backend: str, request: Json) -> Json:
    kernel, step = kernel_at(json.dumps(request["source"])), request["step"]
    if step == "outline":
        return kernel.outline()
    triton.runtime.driver.set_active(AbsentGpu(request["sm"]))
    specialised, options = kernel.specialise(request)
    request = {**request, "options": options}
    if step == "build":
        return triton_compile.build_kernel(backend, specialised, request)
    try:
        ttir_hash = triton_compile.build_kernel("ttir-tileir", specialised, request)["ttir_hash"]
    except CompilationError as error:
        if re.search(r"ptr type|pointer[_<]|tensor_descriptor", reason(error)):
            raise WrongType(reason(error)) from error
        if step == "rehearse":
            # Other points may well compile, and this one's row will say what is wrong with it.
            return {}
        raise Mistake(reason(error)) from error
    return {"fingerprint": f"{ttir_hash} {options}"}
