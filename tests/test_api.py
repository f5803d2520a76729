import platform
import re

import pandas as pd
import pytest

from carmtui import api
from carmtui.errors import InputError
from tests import factories
from tests.conftest import ROOT


@pytest.mark.skipif(platform.machine() != "x86_64", reason="builtin needs an x86-64 CPU")
def test_the_example_in_the_manual_runs(tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CARMTUI_STORE", str(store.path))
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec(example, {})
    assert list(api.runs().kind) == ["analyze", "bench"]
    assert api.load("sum").points[0].flops >= 2_000_000
    assert (tmp_path / "sum.pdf").read_bytes().startswith(b"%PDF")


def test_frames_keep_counts_exact_and_unknowns_missing():
    points = [factories.point(flops=2**60 + 1), factories.point(flops=None)]
    run = factories.analyze_run(points=points)
    frame = api.points(run)
    assert frame.flops[0] == 2**60 + 1
    assert frame.flops[1] is pd.NA
    assert api.roofs(run).gflops.max() == 192


@pytest.mark.parametrize("options", [{"thread": 1}, {"dry_run": True}, {"precision": ["quad"]}])
def test_a_bad_option_is_refused(options, store):
    with pytest.raises(InputError, match=r"Unknown option|quad"):
        api.measure(store=store.path, **options)
