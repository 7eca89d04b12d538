"""Digests of a kernel's code, by which a look-up notices that it was edited after it was tuned.

Each is of one global name that the kernel reaches, and is stored as ``module:name``. So a program that knows the kernel
only by its name in the cache can still compare those of the modules that it has imported. ``module:name=`` is of the
statements that give the name its value. ``module:`` is of a whole module that is imported only when the kernel runs.
"""

import ast
import functools
import os
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import _source
from ._digest import digest, functions, is_library, operands, parts, source

SETUP = "setup"
ARGUMENTS = "setup's arguments"
PYTHON = "Python"

# The globals of a module, and one of their names.
Global = tuple[dict[str, Any], str]


def file_of(kernel: object) -> str | None:
    """The file that defines ``kernel``, for the report. A notebook's cell has none."""
    while isinstance(kernel, functools.partial):
        kernel = kernel.func
    module = sys.modules.get(getattr(kernel, "__module__", ""))
    name = getattr(module, "__file__", None)
    return os.path.abspath(name) if isinstance(name, str) and name.isprintable() else None


def digests(setup: object) -> dict[str, str]:
    """Of ``setup``, and of the functions, classes and constants of the user's own modules that it reaches."""
    arguments: tuple[object, ...] = ()
    while isinstance(setup, functools.partial):
        arguments = (setup.args, *sorted(setup.keywords.items()), *arguments)
        setup = setup.func
    package = str(getattr(setup, "__module__", "")).partition(".")[0]
    found: dict[str, str | None] = {PYTHON: sys.implementation.cache_tag, SETUP: digest(setup)}
    found |= {ARGUMENTS: digest(arguments)} if arguments else {}
    names: list[Global] = []
    late: list[str] = []

    def reach(value: object) -> None:
        for function in functions(value, with_state=True):
            if _is_own(function.__globals__, package):
                names.extend(_globals(function, package))
                late.extend(_imported(function))

    reach((setup, arguments))
    while names:
        scope, name = names.pop()
        if (key := f"{module_name(scope)}:{name}") not in found and _is_own(scope, package):
            found[key] = digest(scope[name]) if _is_code(scope, name) else None
            found[f"{key}="] = _current(scope, f"{name}=")
            reach(scope[name])
            names.extend(_defining(scope, name))
    while late:
        if (key := f"{(module := late.pop())}:") not in found and (file := _source.own_file(module, package)):
            statements = _source.of_file(file).statements
            found[key] = _source.digest(statements)
            late += _source.imports(statements, module if file.stem == "__init__" else module.rpartition(".")[0])
    return {key: value for key, value in found.items() if value}


def with_metrics(setup: object, metrics: Mapping[str, object]) -> dict[str, str]:
    """The digests of ``setup``, and those of the functions that give its metrics."""
    found: dict[str, str] = {}
    for name, metric in metrics.items():
        own = digests(metric)
        found |= {key: value for key, value in own.items() if ":" in key}
        found[f"the metric {name}"] = own.get(SETUP, "") + own.get(ARGUMENTS, "")
    return found | digests(setup)


def change(stored: Mapping[str, str], now: Mapping[str, str]) -> str | None:
    """What is no longer as in the ``stored`` digests. ``now`` has those of ``setup``, if the caller has it."""
    if stored.get(PYTHON, sys.implementation.cache_tag) != sys.implementation.cache_tag:
        return f"it was tuned under another Python, {stored[PYTHON]}"
    main = vars(sys.modules.get("__main__", sys))
    for key, earlier in stored.items():
        module, _, name = key.partition(":")
        scope = main if module == module_name(main) else getattr(sys.modules.get(module), "__dict__", {})
        if (now.get(key) or _current(scope, name)) not in (None, earlier):
            return f"{key.rstrip(':=').replace(':', '.')} has changed since it was tuned"
    return None


def module_name(scope: Mapping[str, Any]) -> str:
    """A module's name is the same whether its file is run or imported."""
    spec, file = scope.get("__spec__"), scope.get("__file__")
    return str(spec.name if spec else Path(file).stem if file else scope.get("__name__"))


def _current(scope: Mapping[str, Any], name: str) -> str | None:
    """The digest for the part of a key that follows its colon."""
    if not name:
        return _source.digest(_source.of_module(scope).statements)
    if name.endswith("="):
        statements = _source.of_module(scope).definitions.get(name[:-1], [])
        # An import may bring other names too, and what it brings has a digest of its own.
        return _source.digest(each for each in statements if not isinstance(each, ast.ImportFrom))
    return digest(scope[name]) if name in scope else None


def _is_own(scope: Mapping[str, Any], package: str) -> bool:
    return str(scope.get("__name__")).partition(".")[0] == package or not is_library(scope)


def _is_code(scope: Mapping[str, Any], name: str) -> bool:
    """Whether a global is part of the program, and not its data or its state, which differ from process to process."""
    value, text = scope[name], _source.of_module(scope)
    has_code = type(value) not in (dict, list) and (any(functions(value)) or source(value))
    return name not in text.assigned and (name in text.spelled or bool(has_code))


def _globals(function: types.FunctionType, package: str) -> Iterator[Global]:
    """The global names that ``function`` may read, and its own."""
    code, scope = function.__code__, function.__globals__
    own = [function.__qualname__.partition(".")[0]] if "<" not in function.__qualname__ else []
    names = [name for name in (*own, *operands(code, "LOAD_GLOBAL", "LOAD_NAME")) if name in scope]
    yield from ((scope, name) for name in names)
    attributes = operands(code, "LOAD_ATTR", "LOAD_METHOD")
    modules = [*(scope[name] for name in names), *parts(function)]
    seen = set()
    while modules:
        module = modules.pop()
        if type(module) is types.ModuleType and module not in seen and _is_own(vars(module), package):
            seen.add(module)
            names = [name for name in attributes if name in vars(module)]
            yield from ((vars(module), name) for name in names)
            modules += [vars(module)[name] for name in names]


def _defining(scope: dict[str, Any], name: str) -> Iterator[Global]:
    """The global names from which ``name`` gets its value."""
    for node in (node for each in _source.of_module(scope).definitions.get(name, []) for node in ast.walk(each)):
        if isinstance(node, ast.Name) and node.id in scope:
            yield scope, node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            if type(module := scope.get(node.value.id)) is types.ModuleType and node.attr in vars(module):
                yield vars(module), node.attr
        elif isinstance(node, ast.ImportFrom):
            other = getattr(
                sys.modules.get(_source.imported_from(node, scope.get("__package__") or "")), "__dict__", {}
            )
            yield from ((other, it.name) for it in node.names if (it.asname or it.name) == name and it.name in other)


def _imported(function: types.FunctionType) -> Iterator[str]:
    """The modules that ``function`` may import when it runs."""
    package = function.__globals__.get("__package__") or ""
    members = operands(function.__code__, "IMPORT_FROM")
    for written in operands(function.__code__, "IMPORT_NAME"):
        for name in {written, f"{package}.{written}".strip(".")} - {""}:
            yield from (name, *(f"{name}.{part}" for part in members))
