"""`#!py`, `template: py`, and a tree's own renderers."""

import io
from typing import Any, Dict

from zester_worker import faults, functions, logs


def _run_source(text: str, file: str, variables: Dict[str, Any]) -> Any:
    names: Dict[str, Any] = dict(functions.dunders("modules"), __name__="zester_loaded.template", __file__=file)
    names.update(__env__=variables.get("saltenv"), __sls__=variables.get("sls", ""), saltenv=variables.get("saltenv"))
    variables["salt"] = functions.salt
    for name in ("salt", "grains", "pillar", "opts"):
        if name in variables:
            names[name] = names[f"__{name}__"] = variables[name]
    names["context"] = variables
    if file not in faults.own_places:
        faults.own_places.append(file)
    exec(compile(text, file, "exec", dont_inherit=True), names)
    logs.attach()
    if not callable(names.get("run")):
        raise faults.Refusal("it defines no function run()")
    return names["run"]()


def render(renderer: str, options: str, content: Any, file: str, variables: Dict[str, Any]) -> Any:
    if renderer == "py":
        if not isinstance(content, str):
            raise faults.Refusal("the renderer 'py' takes text, not data")
        return _run_source(content, file, variables)
    function = functions.Functions("renderers")[renderer + ".render"]
    saltenv, sls = variables.pop("saltenv", "base"), variables.pop("sls", "")
    extra = {"argline": options} if options else {}
    stream = io.StringIO(content) if isinstance(content, str) else content
    rendered = function(stream, saltenv, sls, context=variables, tmplpath=file, **extra)
    return rendered.read() if hasattr(rendered, "read") else rendered
