import doctest
import importlib
import re
import sys
from pathlib import Path

import pytest

from core_lanes._setup.plugins import discover
from core_lanes.cli import build_command

ROOT = Path(__file__).parents[1]
PATTERNS = ("README.md", "docs/**/*.md", "packages/*/README.md", "tools/*/README.md", "benchmarks/**/*.md")
PAGES = sorted(
    page for pattern in PATTERNS for page in ROOT.glob(pattern) if ".pytest_cache" not in page.parts
)
CATALOG = discover()


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page, fence="python"):
    return re.findall(rf"^```{fence}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def prose(page):
    return re.sub(r"^```.*?^```", "", text_of(page), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def page_id(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=page_id)
def test_examples_run(page, shell, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    shell(sys.executable, "example.py", cwd=tmp_path)


@pytest.mark.slow
def test_the_readmes_example_prints_what_it_shows(shell, tmp_path):
    (tmp_path / "example.py").write_text(examples("README.md", "python no-run")[0], encoding="utf-8")
    assert shell(sys.executable, "example.py", cwd=tmp_path) == examples("README.md", "text")[0]


def modules_with_examples():
    for source in sorted([*ROOT.glob("packages/*/src"), *ROOT.glob("tools/*/src")]):
        for path in sorted(source.rglob("*.py")):
            if re.search(r"^\s*>>> ", text_of(path), re.MULTILINE):
                yield ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("module", list(modules_with_examples()))
def test_docstring_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(module)).failed == 0


def test_examples_that_need_a_model_or_a_server_compile():
    for page in PAGES:
        for example in examples(page, "python no-run"):
            compile(example, page_id(page), "exec")


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    pages = [page_id(page) for pattern in ("docs/*.md", "docs/lanes/*.md") for page in ROOT.glob(pattern)]
    assert [page for page in pages if f"]({page})" not in text_of("README.md")] == []


def test_every_command_and_flag_of_the_aggregator_is_documented():
    manual = text_of("docs/running.md")
    for name, command in build_command(CATALOG).commands.items():
        assert f"core-lanes {name}" in manual
        flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")]
        assert [flag for flag in flags if flag not in manual] == []


@pytest.mark.parametrize("lane", CATALOG.lanes)
def test_each_lane_has_a_page_with_its_settings_and_limits(lane):
    page = text_of(f"docs/lanes/{lane}.md")
    of_every_lane = {"systems", "options", "public_options"}
    assert all(key in text_of("docs/running.md") for key in of_every_lane)
    settings = CATALOG.lanes[lane].settings_model.model_fields.keys() - of_every_lane
    assert [key for key in settings if f"`{key}" not in page] == []
    assert re.search(r"^#+ .*does not measure", page, re.MULTILINE | re.IGNORECASE)


def test_every_system_is_documented():
    assert [name for name in CATALOG.systems if f"`{name}`" not in text_of("docs/systems.md")] == []
