"""Writes what it takes to hold each kernel's Tile IR build against its PTX build. It needs no GPU."""

import argparse
import fnmatch
import importlib
import json
import pkgutil
import re
from pathlib import Path

import compiling
import generator
import kernels
import workloads
from cases import CASES, CONTROLS, DIFFERENCES, REFUSALS, Case, all_cases

HERE = Path(__file__).resolve().parent

SWEEP = """\
motif = "conformance"
frontends = ["command"]
archs = ["sm_{sm}"]
axes = {{ size = 1, case = {names} }}

[command]
run = {run}
writes = "cubin"
workload = "{{case}}.json"
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--sm", type=int, default=90, help="the 90 of sm_90, or a later one")
    parser.add_argument("--tilespill", default="tilespill", help="the program that the sweeps run")
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="names of cases, with * and ?"
    )
    parser.add_argument("--skip", nargs="+", default=[], metavar="PATTERN", help="cases to leave out")
    parser.add_argument("--random", type=int, default=16, metavar="N", help="how many random kernels")
    parser.add_argument("--seed", type=int, default=0, help="of the first random kernel; the others count up")
    return parser.parse_args()


def write_ttir(case: Case, ttir: str, folder: Path) -> None:
    """Line information keeps the files' names, but not the places of this folder and that one."""
    for place in (folder, HERE):
        ttir = ttir.replace(f"{place}/", "")
    ttir = re.sub(r'loc\("/[^"]*/(triton/language/)', r'loc("\1', ttir)
    (folder / f"{case.name}.ttir").write_text(ttir)


def write_case(case: Case, options: argparse.Namespace) -> None:
    folder = options.out
    fault = {"FAULT": True} if case in CONTROLS else {}
    built = compiling.through_ptx(case, options.sm)
    write_ttir(case, compiling.to_ttir(case, options.sm, fault) if fault else built.asm["ttir"], folder)
    cubin = f"{case.name}.cubin"
    (folder / cubin).write_bytes(built.asm["cubin"])
    workload = workloads.workload(case, cubin, built.metadata._asdict(), folder)
    (folder / f"{case.name}.json").write_text(json.dumps(workload))


def write_sweep(file: str, cases: list[Case], options: argparse.Namespace) -> None:
    program = str(Path(options.tilespill).resolve()) if "/" in options.tilespill else options.tilespill
    run = [program, "lower", "{case}.ttir", "--arch", "{arch}", "--padding", "zero", "--out", "{output}"]
    names = [case.name for case in cases]
    text = SWEEP.format(sm=options.sm, names=json.dumps(names), run=json.dumps(run, ensure_ascii=False))
    (options.out / file).write_text(text)


def expected_refusal(case: Case, ttir: str) -> dict[str, str]:
    """What the error must name: the operation of the marked line that went into this kernel."""
    source = Path(case.kernel.fn.__code__.co_filename)
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        _, mark, operation = line.partition("# refused: ")
        if mark and f'{source.name}":{number}:' in ttir:
            return {"ttir": f"{case.name}.ttir", "operation": operation, "place": f"{source.name}:{number}"}
    raise ValueError(f"no line of {case.name} has the comment `# refused: OPERATION`")


def matches(case: Case, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(case.name, pattern) for pattern in patterns)


def main() -> None:
    options = parse_arguments()
    options.out = options.out.resolve()
    options.out.mkdir(parents=True, exist_ok=True)
    for topic in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"kernels.{topic.name}")
    for seed in range(options.seed, options.seed + options.random):
        generator.add_case(seed, options.out)

    def chosen(cases: list[Case]) -> list[Case]:
        return [case for case in cases if matches(case, options.only) and not matches(case, options.skip)]

    if not chosen(all_cases()):
        raise SystemExit(
            f"no case is called {' or '.join(options.only)}; their kernels are in {HERE}/kernels"
        )
    sweeps = {"cases": chosen(CASES), "controls": chosen(CONTROLS), "differences": chosen(DIFFERENCES)}
    for sweep, cases in sweeps.items():
        for case in cases:
            write_case(case, options)
        if cases:
            write_sweep(f"{sweep}.toml", cases, options)
    refusals = []
    for case in chosen(REFUSALS):
        ttir = compiling.to_ttir(case, options.sm, {})
        write_ttir(case, ttir, options.out)
        refusals.append(expected_refusal(case, ttir))
    (options.out / "refusals.json").write_text(json.dumps(refusals))


if __name__ == "__main__":
    main()
