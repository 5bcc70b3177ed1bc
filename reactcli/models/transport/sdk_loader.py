"""Imports only the part of a vendor's SDK that sends requests.

`import anthropic` loads over 3,000 modules of types, and `import openai` about 500, which takes most of the
time of a short run. reactcli reads replies as plain dicts and needs almost none of them. So it imports the
SDK under an alias whose packages load each name on first use. Other code that imports the SDK is unaffected.
"""

import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_ALIAS_PREFIX = "_reactcli_lazy_"
# Matches `from .module import a, b`, with or without parentheses, at the top level of a file.
_RELATIVE_IMPORT = re.compile(r"^from (\.\w[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def import_sdk(package: str) -> ModuleType:
    """Return a module that has the public names of the package `openai` or `anthropic`."""
    # The SDK's own logging is set up by its `__init__`, and only for its real name.
    if package in sys.modules or f"{package.upper()}_LOG" in os.environ:
        return import_module(package)
    spec = find_spec(package)
    if spec is None or not isinstance(spec.loader, SourceFileLoader):  # such as in a frozen application
        return import_module(package)
    if _AliasFinder not in sys.meta_path:
        sys.meta_path.insert(0, _AliasFinder)
    alias = _ALIAS_PREFIX + package
    # The SDK logs whole requests at DEBUG, so a program that silences its logger must silence the alias too.
    logging.getLogger(alias).parent = logging.getLogger(package)
    return import_module(alias)


class _AliasFinder:
    """Finds an alias, its `lib` and its packages of types. Python finds its other modules as usual."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_ALIAS_PREFIX):
            return None
        package, *subpackages = name.removeprefix(_ALIAS_PREFIX).split(".")
        if not subpackages:
            spec = find_spec(package)
        elif subpackages[0] == "types" or subpackages == ["lib"]:
            spec = PathFinder.find_spec(name, path)
        else:
            return None
        if spec is None or spec.origin is None or not spec.submodule_search_locations:
            return spec
        return spec_from_file_location(name, spec.origin, loader=_LazyPackageLoader(name, spec.origin))


class _LazyPackageLoader(SourceFileLoader):
    """Imports a name from the module that the package's `__init__` takes it from, without running that file.

    The `__init__` is run only for a name that it defines in some other way.
    """

    def exec_module(self, module: ModuleType) -> None:
        def load_name(name: str) -> object:
            if source := self._find_source_module(name):
                value = getattr(import_module(source, self.name), name)
                setattr(module, name, value)
                return value
            if PathFinder.find_spec(f"{self.name}.{name}", module.__path__):
                return import_module(f"{self.name}.{name}")
            if name.startswith("__"):  # `inspect` and others look for such names in every module
                raise AttributeError(name)
            vars(module).pop("__getattr__", None)
            SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = load_name

    def _find_source_module(self, name: str) -> str | None:
        for source, imported in _RELATIVE_IMPORT.findall(Path(self.path).read_text("utf-8")):
            if name in imported:
                entries = [entry.strip() for entry in imported.strip("()").split(",")]
                if name in entries or f"{name} as {name}" in entries:
                    return str(source)
        return None
