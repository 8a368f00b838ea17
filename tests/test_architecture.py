import ast
import inspect
from graphlib import TopologicalSorter

import pytest
from support import ROOT, python

import bnnbench

LAYERS = [
    "cli",
    "benchmarks",
    "comparison",
    "estimators",
    "report",
    "inference",
    "diagnostics",
    "stan",
    "features",
    "engine",
    "model",
    "tables",
    "datasets",
    "runtime",
]
SOURCES = [path for path in (ROOT / "bnnbench").glob("*/**/*.py")]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield node.module


def layer_of(path):
    return path.relative_to(ROOT / "bnnbench").parts[0]


def test_imports_run_one_way():
    assert {layer_of(path) for path in SOURCES} == set(LAYERS)
    for path in SOURCES:
        for name in imports(path):
            package, _, rest = name.partition(".")
            if package == "bnnbench":
                # The public names reach as high as comparison.
                imported = rest.partition(".")[0] or "benchmarks"
                assert LAYERS.index(imported) >= LAYERS.index(layer_of(path)), f"{path} imports {name}"


@pytest.mark.parametrize(
    ("library", "layer"),
    [("cmdstanpy", "stan"), ("arviz", "diagnostics"), ("click", "cli"), ("llvmlite", "engine"), ("torch", "engine")],
)
def test_a_library_has_one_way_in(library, layer):
    assert {layer_of(path) for path in SOURCES if any(name.startswith(library) for name in imports(path))} == {layer}


def test_no_module_imports_one_that_imports_it():
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in SOURCES
    }

    def needed(path):
        froms = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        pairs = [(f"{node.module}.{alias.name}", node.module) for node in froms for alias in node.names]
        # `from package import module` needs that module, and nothing that the package defines.
        return {member if member in modules else source for member, source in pairs} & modules.keys()

    graph = {name: needed(path) - {name} for name, path in modules.items()}
    assert sum(map(len, graph.values())) > 500
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)


def test_public_names_have_docstrings():
    for name in bnnbench.__all__:
        public = getattr(bnnbench, name)
        assert public.__doc__, name
        for member, value in inspect.getmembers(public, inspect.isfunction) if name.startswith("B") else ():
            assert member.startswith("_") or value.__doc__, f"{name}.{member}"


def test_the_command_line_starts_without_the_heavy_libraries():
    output, _ = python(
        "import sys, bnnbench.cli; print({'numpy', 'pandas', 'sklearn'} & set(sys.modules))"
    ).communicate()
    assert output.strip() == "set()"
