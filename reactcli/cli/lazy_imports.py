"""Defers most of `import openai`, which would otherwise take half the time of a short run.

Each package under `openai.types` imports all of its modules, about 500 in total. reactcli reads replies as
plain dicts and needs almost none of them, so each package's `__init__` runs only on first attribute access.
"""

import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_import_lock = threading.RLock()


def defer_openai_types() -> None:
    if _DeferringFinder not in sys.meta_path:
        sys.meta_path.insert(0, _DeferringFinder)


class _DeferringFinder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.split(".")[:2] != ["openai", "types"]:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _DeferringLoader(name, spec.loader.path)
        return spec


class _DeferringLoader(SourceFileLoader):
    """Runs a package's `__init__` on first attribute access.

    importlib's own LazyLoader would run it as soon as one of the package's modules is imported.
    """

    _has_started = False

    def exec_module(self, module: ModuleType) -> None:
        def load_and_get(name: str) -> object:
            with _import_lock:
                if not self._has_started:
                    self._has_started = True
                    SourceFileLoader.exec_module(self, module)
            if name not in vars(module):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return getattr(module, name)

        vars(module)["__getattr__"] = load_and_get
