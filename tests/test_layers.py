"""Dependencies point one way: cli and screens -> the work -> model."""

import ast

import pytest

from tests.conftest import ROOT

# A part may import only from the lines above its own.
LAYERS = [
    {"model", "roi"},
    {"errors", "events"},
    {"files", "toolchain", "columns"},
    {"runfile"},
    {"store", "tables"},
    {"machine"},
    {"kernels", "formats", "plot"},
    {"bench"},
    {"analyzers"},
    {"cluster"},
    {"doctor", "api"},
    {"screens"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
PACKAGE = ROOT / "carmtui"
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_no_module_imports_from_above():
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in MODULES
        for name in imports(path)
        if name.startswith("carmtui.")
        and (target := name.split(".")[1]) not in (part_of(path), "__version__")
        and HEIGHT[target] >= HEIGHT[part_of(path)]
    ]
    assert upward == []


@pytest.mark.parametrize(("library", "part"), [("textual", "screens"), ("typer", "cli")])
def test_an_interface_library_stays_in_its_part(library, part):
    users = {part_of(p) for p in MODULES if any(n.split(".")[0] == library for n in imports(p))}
    assert users == {part}
