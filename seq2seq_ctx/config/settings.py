"""Maps dotted keys onto frozen dataclasses, checking each value on the way."""

import dataclasses
import difflib
import math
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from seq2seq_ctx.errors import ConfigError

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def setting(default: Any, help: str, key: str | None = None, **checks: Any) -> Any:
    """Declares a setting, named `key` in files if that differs from the field's name.

    `checks` may hold `least`, `above`, `most`, `below`, `choices` and `required`. A choice may be
    given as the end of a dotted path. `shapes=True` marks a setting that weights depend on.
    """
    return dataclasses.field(default=default, metadata={"help": help, "key": key, **checks})


def section(default: Any, prefix: str) -> Any:
    """Declares a nested dataclass, whose keys all start with `prefix`."""
    return dataclasses.field(default=default, metadata={"prefix": prefix})


class Entry(typing.NamedTuple):
    key: str
    value: Any
    kind: Any
    metadata: Mapping[str, Any]


def entries(settings: Any, prefix: str = "") -> Iterator[Entry]:
    """Lists every setting of a dataclass and its sections, under its full key."""
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if "prefix" in field.metadata:
            yield from entries(value, prefix + field.metadata["prefix"])
        elif field.metadata:
            yield Entry(prefix + _key(field), value, field.type, field.metadata)


def as_dict(settings: Any) -> dict[str, Any]:
    return {entry.key: entry.value for entry in entries(settings)}


def flatten(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Turns nested mappings into dotted keys, so that both spellings mean the same."""
    flat = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def updated[Section](
    settings: Section, values: Mapping[str, Any], prefix: str = "", loose: bool = False
) -> Section:
    """Returns `settings` with the dotted keys of `values` applied.

    `loose` is for tf-seq2seq's files: null keeps the default, and one item may stand for a list.
    """
    known = {entry.key: entry for entry in entries(settings, prefix)}
    values = {key: value for key, value in values.items() if not (loose and value is None)}
    for key in values:
        if key not in known:
            raise ConfigError(f"Unknown key {_short(key)}. {_key_hint(key, known)}")
    for key, entry in known.items():
        if entry.metadata.get("required") and not values.get(key):
            raise ConfigError(f"{key} is missing.")
    checked = {key: _checked(known[key], value, loose) for key, value in values.items()}
    return _replaced(settings, checked, prefix)


def shape_changes(there: Any, here: Any, prefix: str = "") -> str:
    """Describes how the settings that weights depend on differ, among keys with that `prefix`."""
    return "; ".join(
        f"{_short(old.key)} is {old.value} there and {new.value} here"
        for old, new in zip(entries(there), entries(here), strict=False)  # a subclass has more
        if old.metadata.get("shapes") and old.key.startswith(prefix) and old.value != new.value
    )


def suggestion(word: str, choices: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=0)
    return f"Did you mean {nearest[0]}?" if nearest else "None is accepted here."


def _key(field: dataclasses.Field) -> str:
    return field.metadata["key"] or field.name


def _short(key: str) -> str:
    return key.removeprefix("model_params.")


def _key_hint(key: str, known: Iterable[str]) -> str:
    places = {_short(name): name != _short(name) for name in known}
    if _short(key) not in places:
        return suggestion(_short(key), places)
    return f"It belongs {'under' if places[_short(key)] else 'outside'} model_params."


def _replaced(settings: Any, values: Mapping[str, Any], prefix: str) -> Any:
    changes = {}
    for field in dataclasses.fields(settings):
        if "prefix" in field.metadata:
            inner = getattr(settings, field.name)
            changes[field.name] = _replaced(inner, values, prefix + field.metadata["prefix"])
        elif field.metadata and prefix + _key(field) in values:
            changes[field.name] = values[prefix + _key(field)]
    return dataclasses.replace(settings, **changes)


def _checked(entry: Entry, value: Any, loose: bool) -> Any:
    kind, *rest = typing.get_args(entry.kind) or [entry.kind]
    if value is None and type(None) in rest:
        return None
    if typing.get_origin(entry.kind) is not tuple:
        return _checked_scalar(entry, kind, value)
    if loose and isinstance(value, str):
        value = [value]
    if not isinstance(value, list | tuple):
        raise ConfigError(f"{_short(entry.key)} is {value!r}, but must be a list: [{value}].")
    return tuple(_checked_scalar(entry, kind, item) for item in value)


def _checked_scalar(entry: Entry, kind: type, given: Any) -> Any:
    def refuse(requirement: str) -> typing.NoReturn:
        raise ConfigError(f"{_short(entry.key)} is {given!r}, but must be {requirement}.")

    value = given
    if kind in (int, float) and type(given) in (str, int, float):
        # Flags arrive as text, and so does 1e-4 from YAML.
        try:
            value = kind(str(given))
        except ValueError:
            refuse(_KINDS[kind])
    elif kind is bool and isinstance(given, str):
        value = {"true": True, "false": False}.get(given.lower())
    elif "choices" in entry.metadata and isinstance(given, str):
        value = given.rpartition(".")[2]
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        refuse(_KINDS[kind])
    checks = entry.metadata
    if value not in checks.get("choices", [value]):
        refuse("one of " + ", ".join(filter(None, checks["choices"])))
    if "least" in checks and value < checks["least"]:
        refuse(f"at least {checks['least']}")
    if "above" in checks and value <= checks["above"]:
        refuse(f"above {checks['above']}")
    if "most" in checks and value > checks["most"]:
        refuse(f"at most {checks['most']}")
    if "below" in checks and value >= checks["below"]:
        refuse(f"below {checks['below']}")
    return value
