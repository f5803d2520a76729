"""`carmtui analyze`. These programs have no FLOPs, so no roofs are measured."""

import json

import pytest

from tests.analyzers.programs import build, needs_builtin

pytestmark = needs_builtin


def test_json_is_alone_on_stdout_and_the_run_is_stored(carmtui, store):
    script = 'printf "[%s]" "$@"; cat'
    arguments = ["sh", "-c", script, "-", "a b", "", "$HOME", "--help", "--cache-sim", "--"]
    result = carmtui("analyze", "--json", "--app-name", "<b>", "--", *arguments, input="typed")
    run = json.loads(result.stdout)
    assert result.stderr.count("[a b][][$HOME][--help][--cache-sim][--]typed") == 1
    assert result.stderr.index("runs twice") < result.stderr.index("[a b]")
    assert (run["backend"], run["name"], run["command"]) == ("builtin", "<b>", arguments)
    assert run["points"][0]["scope"] == "program"
    assert run["id"] in store


def test_a_program_without_flops_is_listed_with_the_reason(carmtui):
    result = carmtui("analyze", "echo", "--json")
    assert result.stdout.startswith("--json\n")
    assert "no floating-point operations" in result.stdout


@pytest.mark.parametrize(
    "body, message", [("return 3;", "status 3"), ("*(volatile int *)0 = 0;", "SIGSEGV")]
)
def test_a_failed_program_gives_no_result(carmtui, store, tmp_path, body, message):
    result = carmtui("analyze", "--json", "--", build(tmp_path, f"int main() {{ {body} }}"))
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert not store.listing().entries


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "no program"),
        (["--", "./missing"], "not found"),
        (["--backend", "pin", "true"], "builtin, dynamorio"),
        (["--backend", "perf", "--cache-sim", "--", "true"], "--cache-sim does not work"),
        (["--cache-sim", "no-such-machine", "--", "true"], "no-such-machine"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(carmtui, arguments, message):
    result = carmtui("analyze", *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert "runs twice" not in result.stderr


@pytest.mark.parametrize("options", [[], ["--cache-sim", "a64fx"]])
def test_no_thread_pool_of_ours_runs_beside_the_timed_program(carmtui, options):
    ours = "/proc/$(cut -d' ' -f4 /proc/$PPID/stat)/maps"
    result = carmtui(
        "analyze", *options, "--", "sh", "-c", f"grep -o 'msgspec\\|numpy' {ours} || :"
    )
    assert "msgspec\n" in result.stdout
    assert "numpy\n" not in result.stdout
