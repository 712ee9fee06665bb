"""Typed settings with defaults, bounds and help. Each one becomes a key of the config."""

import abc
import ast
import functools
import os
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from bertgp_jax.errors import InputError, unknown

Range = tuple[int | float, int | float]
"""A (low, high) pair. The bounds of its setting apply to both ends."""
Texts = Annotated[tuple[str, ...], "verbatim"]
"""Paths or names. In a flag they stay text, even where they look like numbers."""

_KINDS: dict[Any, str] = {int: "a whole number", float: "a number", str: "text", tuple: "a tuple"}
_KINDS |= {bool: "true or false"}


class Field(NamedTuple):
    """The declaration of one setting: its default, help text, inclusive bounds and type."""

    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    annotation: Any = Any

    @property
    def required(self) -> Any:
        """The annotation without `| None`."""
        is_union = typing.get_origin(self.annotation) in (typing.Union, types.UnionType)
        return typing.get_args(self.annotation)[0] if is_union else self.annotation

    @property
    def choices(self) -> tuple[Any, ...]:
        """The values that a `Literal` setting allows. Other settings have none."""
        return typing.get_args(self.required) if typing.get_origin(self.required) is Literal else ()

    @property
    def kind(self) -> type:
        """The plain type that the config holds."""
        plain = getattr(self.required, "__origin__", self.required)
        return type(self.choices[0]) if self.choices else typing.get_origin(plain) or plain


def setting(
    default: Any, help: str = "", low: float | None = None, high: float | None = None
) -> Any:
    """Declares a setting of a `Settings` class.

    An example is `chance: float = setting(0.3, "the probability of a mutation", 0, 1)`. The
    annotation is `int`, `float`, `bool`, `str`, a `Literal` or a tuple, and may end in `| None`.

    Args:
        default: The value when the config gives none.
        help: A short description, shown in the help of the setting's flag.
        low: The smallest value allowed.
        high: The largest value allowed.
    """
    return Field(default, help, low, high)


class Settings(abc.ABC):  # noqa: B024
    """The base of methods, genomes and tasks: each `setting` attribute becomes a config key.

    Attributes:
        name: The class's name in a config.
        key: The config key that selects the class by that name, such as `size.control`.
        default: Whether the class is that key's default.
        group: The prefix of its settings, as in `config.<group>.chance`. The default is `name`.
    """

    name: ClassVar[str] = ""
    key: ClassVar[str | None] = None
    default: ClassVar[bool] = False
    group: ClassVar[str | None] = None

    def __init__(self, **values: Any) -> None:
        own = fields(type(self))
        for name in values:
            if name not in own:
                raise unknown("setting", name, own)
        for name, field in own.items():
            setattr(self, name, values.get(name, field.default))

    @classmethod
    def of(cls, config: Any) -> Self:
        """Makes an instance whose settings have the values of a complete config."""
        return cls(**{key.rpartition(".")[2]: config[key] for key in cls.config_keys()})

    @classmethod
    def config_keys(cls) -> dict[str, Field]:
        """Returns the class's settings by dotted config key."""
        group = cls.name if cls.group is None else cls.group
        return {f"{group}.{name}".lstrip("."): field for name, field in fields(cls).items()}


@functools.cache
def fields(cls: type) -> dict[str, Field]:
    """Returns a class's settings by name, with their annotations filled in."""
    hints = typing.get_type_hints(cls, include_extras=True)
    declared = {
        name: x for name in (*hints, *dir(cls)) if type(x := getattr(cls, name, 0)) is Field
    }
    own = {n: x._replace(annotation=hints.get(n, type(x.default))) for n, x in declared.items()}
    for name, field in own.items():
        if field.kind not in _KINDS:
            kinds = ", ".join(_KINDS.values())
            raise InputError(f"{cls.__name__}.{name} must be declared as {kinds}")
    return own


def converted(name: str, value: Any, field: Field) -> Any:
    """Converts a value, or the text of a flag, to the field's type. Errors call it `name`."""
    given, kind = value, field.kind
    if value is None and field.default is None:
        return None
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if "verbatim" in getattr(field.required, "__metadata__", ()):
        value = _texts(value)
    elif isinstance(value, str) and kind is bool:
        value = {"true": True, "false": False}.get(value.lower(), value)
    elif type(value) is int and kind is bool:
        value = {0: False, 1: True}.get(value, value)
    elif isinstance(value, str) and kind is tuple:
        parts = value.strip().removeprefix("(").removesuffix(")").strip("[]").split(",")
        value = [_literal(part.strip()) for part in parts if part.strip()]
    elif isinstance(value, str) and kind is not str:
        value = _literal(value)
    elif getattr(value, "ndim", None) == 0:  # a NumPy scalar
        value = value.item()
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise InputError(f"{name} must be {_KINDS[kind]}, not {given!r:.80}") from None


def check(name: str, value: Any, field: Field) -> None:
    """Refuses a converted value that is outside the field's type, choices or bounds."""
    if value is None:
        return
    if field.choices and value not in field.choices:
        raise unknown(name, value, map(str, field.choices))
    bounds, is_range = msgspec.Meta(ge=field.low, le=field.high), field.required == Range
    try:
        msgspec.convert(value, field.required)
        if is_range:
            msgspec.convert([*value, value[1] - value[0]], _ordered(bounds))
        elif (field.low, field.high) != (None, None):
            msgspec.convert(value, Annotated[float, bounds])
    except msgspec.ValidationError as error:
        span = "..".join("" if end is None else f"{end:,}" for end in (field.low, field.high))
        if is_range:
            raise InputError(f"{name} must be two numbers (low, high), not {value}") from None
        cause = f"{name}: {error}" if span == ".." else f"{name} must lie in {span}, not {value}"
        raise InputError(cause) from None


def _ordered(bounds: msgspec.Meta) -> Any:
    """The type of a range's two ends and its width."""
    end = Annotated[float, bounds]
    return tuple[end, end, Annotated[float, msgspec.Meta(ge=0)]]


def _texts(value: Any) -> Any:
    """Paths or `name=value` entries, from a list, a dict, or text with commas between them."""
    if isinstance(value, Mapping):
        return [f"{name}={entry}" for name, entry in value.items()]
    if isinstance(value, str):
        return [value] if os.path.exists(value) else [*filter(None, value.split(","))]
    if isinstance(value, list | tuple):
        return [os.fspath(v) if isinstance(v, os.PathLike) else v for v in value]
    return value


def _literal(text: str) -> Any:
    """Parses a number or a quoted string, and returns any other text unchanged."""
    try:
        return ast.literal_eval(text) if len(text) < 100 else text
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return text
