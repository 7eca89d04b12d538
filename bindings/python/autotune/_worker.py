"""Carrying a subject to a fresh interpreter."""

import ast
import contextlib
import faulthandler
import importlib
import os
import pickle
import runpy
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from . import _native

# The name under which multiprocessing, too, runs a script again.
SCRIPT = "__mp_main__"
START = "import sys; sys.path[:] = sys.argv[2:]; from autotune._worker import main; main(sys.argv[1])"

is_loading = False


class Portable(Protocol):
    def facts(self) -> dict[str, str]: ...


class _Pickler(pickle.Pickler):
    """Notices what belongs to the main program, which a worker has only if it runs that file again."""

    needs_script = False
    check_import: Callable[[str], None]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType):
            self._import(value.__name__)
            return importlib.import_module, (value.__name__,)
        if callable(value) and hasattr(value, "__qualname__") and (module := getattr(value, "__module__", None)):
            if module == "__main__" and value.__qualname__.split(".")[0] not in _defined_by_script():
                raise pickle.PicklingError(f"{value.__qualname__} is not defined at the top level of a file")
            self._import(module)
        if isinstance(value, np.ndarray) and not value.flags.forc:
            raise pickle.PicklingError("a strided array would arrive as a contiguous one")
        return NotImplemented

    def _import(self, module: str) -> None:
        self.check_import(module)
        self.needs_script |= module == "__main__"


def _defined_by_script() -> list[str]:
    file = getattr(sys.modules["__main__"], "__file__", "")
    statements = ast.parse(Path(file).read_bytes()).body if os.path.isfile(file) else []
    return [each.name for each in statements if isinstance(each, ast.FunctionDef | ast.ClassDef)]


def command(
    subject: Portable,
    file: Path,
    check_import: Callable[[str], None] = lambda module: None,
    importing: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> list[str]:
    """Writes ``subject`` into ``file``, and gives what starts a worker for it. It raises if none could load it.

    ``check_import`` raises for a module that a worker must not import. The worker imports within ``importing``.
    """
    with open(file, "wb") as stream:
        pickler = _Pickler(stream, protocol=5)
        pickler.check_import = check_import
        pickler.dump(subject)
    main = sys.modules["__main__"]
    script = (main.__spec__ and main.__spec__.name, main.__file__) if pickler.needs_script else None
    file.with_suffix(".program").write_bytes(pickle.dumps((script, sys.argv, subject.facts(), importing)))
    return [sys.executable, "-c", START, str(file), *map(str, sys.path)]


def main(file: str) -> None:
    # A crash then names the line of Python that it came from.
    faulthandler.enable()
    _native.serve(lambda: _load(Path(file)))


def _load(file: Path) -> Portable:
    global is_loading
    is_loading = True
    script, sys.argv[:], wanted, importing = pickle.loads(file.with_suffix(".program").read_bytes())
    with importing(), open(file, "rb") as stream:
        if script:
            _run_script(*script)
        subject: Portable = pickle.load(stream)
    found = subject.facts()
    for name, value in wanted.items():
        if found.get(name) != value:
            raise RuntimeError(
                f"{name} is {value} where tune() was called, and {found.get(name, 'missing')} in a worker that "
                "imports the file; set it at the top level, or pass it with functools.partial"
            )
    is_loading = False
    return subject


def _run_script(name: str | None, path: str) -> None:
    program = types.ModuleType(SCRIPT)
    members = runpy.run_module(name, run_name=SCRIPT, alter_sys=True) if name else runpy.run_path(path, None, SCRIPT)
    vars(program).update(members)
    sys.modules["__main__"] = sys.modules[SCRIPT] = program
