"""Check the conventions that keep the code easy to enter, by reading its syntax trees."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def parse(folder: str) -> dict[str, ast.Module]:
    """Parse every Python file below a folder of the repository, keyed by its module's dotted name."""
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_bytes())
        for path in sorted((ROOT / folder).rglob("*.py"))
    }


def imported_names(tree: ast.Module) -> set[str]:
    """Return the dotted names that a module imports, and the attributes that it reads from them."""
    bound: dict[str, str] = {}
    names: set[str] = set()
    attributes = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                bound[alias.asname or alias.name] = name = f"{node.module}.{alias.name}"
                names.add(name)
        elif isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            attributes.append((node.value.id, node.attr))
    return names | {f"{bound[owner]}.{attribute}" for owner, attribute in attributes if owner in bound}


@pytest.fixture(scope="module")
def package() -> dict[str, ast.Module]:
    return parse("clues_eval")


def test_every_module_has_a_docstring(package):
    assert [name for name, tree in package.items() if not ast.get_docstring(tree)] == []


def test_whatever_another_module_uses_has_a_docstring(package):
    used = set().union(*map(imported_names, package.values()))
    shared = {
        f"{module}.{node.name}": node
        for module, tree in package.items()
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and f"{module}.{node.name}" in used
    }
    assert "clues_eval.protocol.Prediction" in shared
    assert [name for name, node in shared.items() if not ast.get_docstring(node)] == []


def test_no_two_classes_share_a_name(package):
    modules = defaultdict(list)
    for module, tree in package.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                modules[node.name].append(module)
    assert {name: found for name, found in modules.items() if len(found) > 1} == {}


def test_tests_do_not_import_each_other():
    imports = [(module, name) for module, tree in parse("tests").items() for name in imported_names(tree)]
    assert any(name.startswith("tests.support") for _, name in imports)
    assert [
        (module, name) for module, name in imports if any(p.startswith("test_") for p in name.split(".")[:-1])
    ] == []
