"""Removes from records what applies only on this machine, for recordings and agent dumps."""

from collections.abc import Callable
from dataclasses import replace

from reactcli.core.messages import Observation, User
from reactcli.history.records import Allowed, Delegated, Record, Setup, Waiting


def remove_local_data(record: Record, convert_setup: Callable[[Setup], Setup]) -> Record:
    """Return the record without local paths, URLs and permissions. `convert_setup` decides the rest."""
    match record:
        case Delegated():
            return replace(record, record=remove_local_data(record.record, convert_setup))
        case User():
            return replace(record, files={})
        case Observation():
            return replace(record, files={}, traceback="")
        case Allowed():
            return Allowed((), "")
        case Waiting():
            return Waiting(
                tuple(replace(call, seal=call.portable_seal or call.seal) for call in record.calls)
            )
        case Setup():
            return convert_setup(replace(record, tools_named=False, base_url=None))
    return record
