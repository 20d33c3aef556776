"""The steps of action.yml, run as a runner of GitHub's runs them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml


@pytest.fixture
def action(checkout):
    return yaml.safe_load((checkout / "action.yml").read_text())


@pytest.fixture
def run_action(action, checkout, tmp_path):
    """Gives the status of the last step that ran, and the job's summary."""

    def run_action(**given):
        inputs = {name: described.get("default") for name, described in action["inputs"].items()}
        inputs |= {"wheel": os.environ["TILESPILL_WHEEL"], **given}
        summary = tmp_path / "summary.md"
        summary.write_text("")
        runner = {
            "RUNNER_TEMP": tmp_path / "runner",
            "GITHUB_STEP_SUMMARY": summary,
            "GITHUB_ACTION_PATH": checkout,
        }
        for step in action["runs"]["steps"]:
            named = {
                name: re.fullmatch(r"\${{ inputs\.(\w+) }}", value)[1] for name, value in step["env"].items()
            }
            variables = os.environ | runner | {name: inputs[key] for name, key in named.items()}
            shell = [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            status = subprocess.run(shell, env=variables).returncode
            if status != 0:
                break
        return status, summary.read_text()

    return run_action


def results():
    return json.loads(Path("tilespill.sarif").read_text())["runs"][0]["results"]


def test_the_gate_passes_fails_and_says_when_it_could_not_judge(run_action, collapsing):
    worse, better = collapsing
    status, summary = run_action(baseline="missing.json", build=worse)
    assert status == 2 and "could not be compared" in summary and not Path("tilespill.sarif").exists()

    status, summary = run_action(baseline=better, build=better)
    assert (status, results()) == (0, []) and "1 unchanged" in summary

    odd_name = Path(worse).rename("-new $(touch x).ptx").name
    status, summary = run_action(baseline=better, build=odd_name)
    assert status == 1 and "| regressed |" in summary and not Path("x").exists()
    assert [result["ruleId"] for result in results()] == ["regression"]

    generous = "--max-spill-increase 99999\n--max-stack-increase 99999"
    assert run_action(baseline=better, build=odd_name, arguments=generous)[0] == 0


def test_shellcheck_finds_nothing_in_its_steps(action):
    for step in action["runs"]["steps"]:
        assert "${{" not in step["run"]
        subprocess.run(["shellcheck", "--shell=bash", "-"], input=step["run"], text=True, check=True)


def test_sarif_is_optional_its_folder_is_made_and_the_checkout_runs_no_code(run_action, collapsing):
    _, better = collapsing
    Path("venv.py").write_text("open('ran', 'w')")
    assert run_action(baseline=better, build=better, sarif="")[0] == 0
    assert not list(Path().glob("*.sarif*")) and not Path("ran").exists()
    assert run_action(baseline=better, build=better, sarif="not/yet/spills.sarif")[0] == 0
    assert json.loads(Path("not/yet/spills.sarif").read_text())["version"] == "2.1.0"
