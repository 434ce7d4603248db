"""Records: the frozen types that a stored model is made of.

A record's tag and field names are part of the saved format; its class and module are not.
Fields hold None, bools, numbers, text, arrays of numbers, dates or text, other records, and
tuples, lists and text-keyed dicts of those.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")

RECORDS: dict[str, type] = {}
TAGS: dict[type, str] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(tag: str) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that is stored under `tag`."""

    def register(cls: type[T]) -> type[T]:
        RECORDS[tag], TAGS[cls] = cls, tag
        return dataclass(frozen=True)(cls)

    return register
