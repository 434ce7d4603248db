"""Run every snippet and example, with the automatic training cut short."""

import re
import runpy
import sys

import matplotlib.pyplot as plt
import pytest

from skts2vec.core import levels
from tests.helpers import ROOT


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if snippets(page)]


@pytest.fixture(autouse=True)
def quick_and_elsewhere(monkeypatch, tmp_path):
    monkeypatch.setattr(levels, "FEW_STEPS", 3)
    monkeypatch.setattr(sys, "argv", ["example"])
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page):
    exec(compile("\n".join(snippets(page)), page.name, "exec"), {"__name__": "__main__"})


def test_the_demo(tmp_path, capsys):
    runpy.run_path(str(ROOT / "docs/examples/demo.py"))
    assert re.search("accuracy.*mean error.*events hold", capsys.readouterr().out, re.DOTALL)
    assert (tmp_path / "demo.png").stat().st_size > 10_000


def test_the_fleet_example(tmp_path, capsys):
    runpy.run_path(str(ROOT / "docs/examples/classify_fleet.py"))
    out = capsys.readouterr().out
    assert float(re.search(r"unseen pumps: (\S+)", out)[1]) >= 0.9
    assert "Mostly pressure" in out
    assert (tmp_path / "classify_fleet.png").stat().st_size > 10_000


def test_the_monitoring_example(tmp_path, capsys):
    runpy.run_path(str(ROOT / "docs/examples/monitor_hosts.py"))
    out = capsys.readouterr().out
    assert re.findall(r"page: (.*) since", out) == [
        "web2, anomaly in latency",
        "web1, anomaly in requests",
        "web5, gap",
        "web2, anomaly in latency",
    ]
    assert re.findall("new normal of (.*)", out) == ["web2"]
    assert (tmp_path / "monitor_hosts.png").stat().st_size > 10_000
