"""Pickling, `save` and `load` for the public classes."""

from typing import Any, TypeVar

from skts2vec.storage import migrations
from skts2vec.storage.files import PathLike, read_file, to_bytes, write_atomically
from skts2vec.storage.state import ESTIMATORS, pack, require_known_version, unpack

# What scikit-learn attaches for one run or one process. A file leaves it out.
TRANSIENT = "_skl_callbacks", "_parent_callback_ctx", "_metadata_request"


class Stored:
    """Pickles as a versioned state. The names of the attributes are part of the format."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("skts2vec."):
            ESTIMATORS[cls.__name__] = cls

    @classmethod
    def _stored_name(cls) -> str:
        """Users' subclasses are stored as the class of ours that they extend."""
        return next(base.__name__ for base in cls.__mro__ if base in ESTIMATORS.values())

    def _stored(self) -> dict[str, Any]:
        """Give the attributes to keep."""
        return dict(vars(self))

    def _restore(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def __getstate__(self) -> dict[str, Any]:
        return pack(self._stored())

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_current = "format_version" in state
        self._restore(
            unpack(state) if is_current else migrations.from_pickle(self._stored_name(), state)
        )


Model = TypeVar("Model", bound=Stored)


def save(estimator: Stored, path: PathLike, **changed: Any) -> None:
    """Write an estimator, with some attributes `changed`, only if it would load again."""
    attributes = estimator._stored() | changed
    state = pack({name: value for name, value in attributes.items() if name not in TRANSIENT})
    if foreign := state.pop("foreign"):
        raise ValueError(
            f"save cannot hold a {type(foreign[0]).__name__}, since its file holds no code. Use "
            "joblib.dump or skops for this model."
        )
    unpack(state)
    arrays = state.pop("arrays")
    write_atomically(path, to_bytes(state | {"estimator": estimator._stored_name()}, arrays))


def load(cls: type[Model], path: PathLike) -> Model:
    metadata, arrays = read_file(path)
    estimator, version = object.__new__(cls), metadata.get("format_version")
    name = metadata.get("estimator", "TS2VecTransformer")
    if isinstance(version, int):
        require_known_version(version)
    if name != cls._stored_name():
        raise ValueError(f"{path} holds a {name}, or is damaged. Open it with that class's load.")
    try:
        state = metadata | {"arrays": arrays}
        estimator._restore(migrations.from_format_1(state) if version == 1 else unpack(state))
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, and cannot be loaded: {error}") from error
    return estimator
