"""Imports run one way: from the chapters' helpers down to the shared core."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src" / "latentradio"
CORE = {"checks", "muon", "runtime", "training", "variational"}
MAY_USE = {"book": {"channels", "positioning", "mmd"}, "io": {"positioning"}}
READERS = {"channels/files.py"}  # a reader, not a model, at the path that users know
MODULES = [path.relative_to(PACKAGE).as_posix() for path in sorted(PACKAGE.rglob("*.py"))]


def parts_used(module, source):
    """The top-level parts of the package that `source` imports, however it spells them."""
    package, names = ".".join(["latentradio", *module.split("/")[:-1]]), []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{origin}.{alias.name}" for alias in node.names]
    names = [name.replace("channels.files", "io") for name in names]
    return {f"{name}.".split(".")[1] for name in names if name.startswith("latentradio")}


@pytest.mark.parametrize(
    "line",
    [
        "import latentradio.io.table",
        "from latentradio import io",
        "from latentradio.io.table import Table",
        "from .. import io",
        "from ..io.table import Table",
        "from .files import read_channels",
        "from . import files",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert parts_used("channels/vae.py", line) == {"io"}


@pytest.mark.parametrize("module", [module for module in MODULES if module != "__init__.py"])
def test_a_module_imports_only_from_its_own_part_and_below(module):
    part = "io" if module in READERS else module.split("/")[0].removesuffix(".py")
    used = parts_used(module, (PACKAGE / module).read_text("utf-8"))
    assert used <= CORE | {part} | MAY_USE.get(part, set())
