"""Providers that call a model over HTTP, with one module for each wire format.

A service that speaks one of these formats needs no module here, only an entry in `VENDORS` in
`models/catalog.py`. To add a wire format:

1. Subclass `WireProvider` from `base.py` in a new module, and implement its abstract methods.
2. Add the format's name to `Wire` in `models/catalog.py`.
3. Map that name to the class in `agent/model_factory.py`.
4. Add the format to the fake model in `tests/support/model.py`, so that the tests run on it too.
"""
