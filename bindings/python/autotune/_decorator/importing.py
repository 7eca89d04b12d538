"""Whether a worker can import a decorated function, and how it finds the function then."""

import ast
import contextlib
import os
import sys
import time
import traceback
import types
from collections.abc import Iterator
from typing import Any

from .. import _source

GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")
# Other decorators may stand above ours. These are where they keep what they wrap.
LINKS, MOST_DECORATORS = ("__wrapped__", "fn"), 6


def check_import(name: str) -> None:
    """Raises if importing the module would do the user's work again."""
    if name not in sys.modules:
        raise ImportError(f"there is no module {name}")
    scope = vars(sys.modules[name])
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    lines = [each.f_lineno for each in frames if each.f_globals is scope and each.f_code.co_name == "<module>"]
    if name == "__main__":
        last = [None, *_source.of_module(scope).statements][-1]
        is_guard = isinstance(last, ast.If) and not last.orelse and ast.unparse(last.test) in GUARDS
        if not (last and is_guard and lines and min(lines) >= last.lineno):
            raise ImportError('it is in a notebook, or in a script that does not end with if __name__ == "__main__"')
    elif lines:
        raise ImportError(f"it was called while {name} was being imported")
    elif "." in name:
        check_import(name.rpartition(".")[0])


@contextlib.contextmanager
def sparing_files() -> Iterator[None]:
    """Stops a worker's import if it would empty or remove a file, as a log that is opened at the top level would."""
    began, is_importing = time.time(), True

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if is_importing and (event in ("os.remove", "shutil.rmtree") or event == "open" and arguments[2] & os.O_TRUNC):
            path = arguments[0]
            if not isinstance(path, int) and (os.path.isfile(path) or os.path.isdir(path)):
                if os.path.getsize(path) and os.path.getmtime(path) < began:
                    raise PermissionError(f"importing it again would destroy {path}")

    sys.addaudithook(watch)
    try:
        yield
    finally:
        is_importing = False


def reference_to(kernel: object, function: Any) -> tuple[Any, ...] | None:
    """How to pickle ``kernel`` by its name in the module of its ``function``, if it has one."""
    module = sys.modules.get(getattr(function, "__module__", ""))
    for name in [getattr(function, "__qualname__", ""), *vars(module)] if module else []:
        if module and _kernel_at(module, name) is kernel:
            return _kernel_at, (module, name)
    return None


def _kernel_at(module: types.ModuleType, name: str) -> object:
    value: object = module
    for part in name.split("."):
        value = getattr(value, "__dict__", {}).get(part)
    kernels = (getattr(each, "__dict__", {}).get("_autotune_kernel") for each in _wrapped(value, MOST_DECORATORS))
    return next(filter(None, kernels), None)


def _wrapped(value: object, depth: int) -> Iterator[object]:
    yield value
    for link in LINKS if depth else ():
        is_method = isinstance(value, staticmethod | classmethod)
        if (inner := getattr(value, link, None) if is_method else getattr(value, "__dict__", {}).get(link)) is not None:
            yield from _wrapped(inner, depth - 1)
