"""Puts off most of `import openai`, which would otherwise be half of a short run.

Each package under `openai.types` imports all its modules, some 500 in all. reactcli reads replies as plain
dicts and needs almost none. So such a package's `__init__` is run only when a name is first asked of it.
"""

import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_running = threading.RLock()


def defer_openai_types() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.split(".")[:2] != ["openai", "types"]:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    """importlib's own LazyLoader would run the package as soon as one of its modules is imported."""

    _has_begun = False

    def exec_module(self, module: ModuleType) -> None:
        def run_and_get(name: str) -> object:
            with _running:
                if not self._has_begun:
                    self._has_begun = True
                    SourceFileLoader.exec_module(self, module)
            if name not in vars(module):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(module, name)

        vars(module)["__getattr__"] = run_and_get
