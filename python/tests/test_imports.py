import ast
import graphlib

import pytest

from support import ROOT

PACKAGE = ROOT / "python/src/arbiterd"


def imports():
    """Each module with those that it imports, even inside a function or only for their types."""
    for path in PACKAGE.rglob("*.py"):
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        names = {
            node.module.removeprefix("arbiterd.") for node in nodes if node.module.startswith("arbiterd.")
        }
        yield ".".join(path.relative_to(PACKAGE).with_suffix("").parts), names


@pytest.mark.parametrize("depth", [1, 2], ids=["subpackages", "modules"])
def test_imports_form_no_circle(depth):
    def part(module):
        return ".".join(module.split(".")[:depth])

    order = graphlib.TopologicalSorter()
    for module, imported in imports():
        order.add(part(module), *({*map(part, imported)} - {part(module)}))
    parts = [name.partition(".")[0] for name in order.static_order()]
    assert parts.index("_errors") < parts.index("_steps") < parts.index("_arbiter")
