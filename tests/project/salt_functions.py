"""Prints each state and execution function that the installed Salt has for Linux, as `KIND MODULE.FUNCTION`.

It reads their source, since Salt loads only the modules whose tools are installed.
"""

import ast
import importlib.util
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

OTHER_SYSTEMS = re.compile(
    r"(win|mac|aix|solaris|pw_|zone|chocolatey|pkgng|pkgin|pkgutil|smf_|rbac_|rdp$|reg$|at_solaris|__init__)"
    r"|.*proxy|rest_|ssh_(pkg|service)$"
)


def constant(tree: ast.Module, name: str) -> Any:
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return ast.literal_eval(node.value)
    return None


def functions(tree: ast.Module) -> Iterator[str]:
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    renamed = constant(tree, "__func_alias__") or {}
    yield from (renamed.get(name, name) for name in defined)
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            value = ast.unparse(node.value)
            if value in defined or "alias_function(" in value:
                yield node.targets[0].id


def module_name(tree: ast.Module, file: Path) -> str:
    """Some modules give their name only as what `__virtual__` returns."""
    hooks = (node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "__virtual__")
    returned = (node.value for hook in hooks for node in ast.walk(hook) if isinstance(node, ast.Return))
    names = (node.value for node in returned if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return constant(tree, "__virtualname__") or next(names, file.stem)


def main() -> None:
    salt = importlib.util.find_spec("salt")
    assert salt and salt.origin, "run this with Salt's Python"
    lines = set()
    for kind, folder in ("execution", "modules"), ("state", "states"):
        for file in Path(salt.origin).with_name(folder).glob("*.py"):
            if not OTHER_SYSTEMS.match(file.stem):
                tree = ast.parse(file.read_text())
                public = (name for name in functions(tree) if not name.startswith(("_", "mod_init", "mod_aggregate")))
                hooks = ("mod_watch", "mod_beacon", "mod_run_check", "mod_run_check_cmd")
                lines.update(f"{kind} {module_name(tree, file)}.{name}" for name in public if name not in hooks)
    print(*sorted(lines), sep="\n")


main()
