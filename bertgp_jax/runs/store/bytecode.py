"""A digest of the Python code that a user wrote, for what JAX does not trace.

It follows a function to the user's other functions, classes and modules that it names, and to the
constants that it reads. It leaves out comments, docstrings and layout, installed libraries, and
whatever can change while a program runs, such as a logger's list. Bytecode differs between
versions of Python, so two digests can be compared only within one.
"""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[2]),
)
_CONSTANTS = (str, bytes, int, float, complex, types.NoneType)
_WITHOUT_EFFECT = ("NOP", "RESUME", "EXTENDED_ARG")


def code_digest(value: Any) -> str:
    """Returns the digest of a function, class or object, or of a tuple of them."""
    return hashlib.sha256(_Reader().text(value, set()).encode()).hexdigest()[:16]


def is_users(value: Any) -> bool:
    """Whether a function, class or module comes from a script, notebook or config file."""
    if inspect.isfunction(value):
        file = value.__code__.co_filename
        return not file.startswith(("<frozen", *_INSTALLED)) and "site-packages" not in file
    name = value.__name__ if inspect.ismodule(value) else value.__module__
    if name.partition(".")[0] in (*sys.stdlib_module_names, "bertgp_jax"):
        return False
    module = value if inspect.ismodule(value) else sys.modules.get(name)
    file = getattr(module, "__file__", None) or ""
    return name == "__main__" or not (file.startswith(_INSTALLED) or "site-packages" in file)


class _Reader:
    """Turns code into text. A function or a class is spelled out only where it first appears."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def text(self, value: Any, names: set[str]) -> str:
        """Describes a value. Of a module's or class's constants, only those in `names` count."""
        if isinstance(value, _CONSTANTS):
            return repr(value)
        if isinstance(value, functools.partial):
            return self.text((value.func, value.args, *sorted(value.keywords.items())), names)
        if isinstance(value, tuple):
            return " ".join(filter(None, (self.text(item, names) for item in value)))
        if inspect.ismethod(value):
            owner = value.__self__
            return self.text((value.__func__, owner), names) if self._has_own(owner) else ""
        if inspect.ismodule(value):
            return self._members(vars(value), names, names) if is_users(value) else ""
        if inspect.isfunction(value) or inspect.isclass(value):
            if id(value) in self._seen:
                return ""
            self._seen[id(value)] = value
            return self._class(value, names) if inspect.isclass(value) else self._function(value)
        if wrapped := _wrapped(value):  # by `jax.jit`, `property` and their like
            return self.text(wrapped, names)
        if not self._has_own(value):
            return ""
        is_frozen = dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]
        fields = dataclasses.fields(value) if is_frozen else ()
        return self.text((type(value), *(getattr(value, each.name) for each in fields)), names)

    def _has_own(self, value: Any) -> bool:
        return is_users(value if inspect.isclass(value) else type(value))

    def _function(self, function: types.FunctionType) -> str:
        closed_over = dict(_closed_over(function))
        if not is_users(function):  # an upgrade is no edit, so only the user's parts in it count
            parts = (part for value in closed_over.values() for part in _callables(value))
            return " ".join(sorted(filter(None, (self.text(part, set()) for part in parts))))
        names = _names_read([function])
        defaults = function.__defaults__, *sorted((function.__kwdefaults__ or {}).items())
        used = self._members(function.__globals__ | closed_over, names, names)
        return f"{_instructions(function.__code__)} {self.text(defaults, names)} {used}"

    def _class(self, kind: type, names: set[str]) -> str:
        """Describes a class's methods, and the constants that they or the referring code read."""
        members: dict[str, Any] = {}
        for base in filter(is_users, reversed(kind.__mro__)):
            members |= vars(base)
        methods = {name: inspect.unwrap(_wrapped(x) or x) for name, x in members.items()}
        methods = {name: x for name, x in methods.items() if _is_written(x)}
        read = _names_read([*methods.values()], names)
        wanted = {name for name in read if not name.startswith("__")} | methods.keys()
        return self._members(members | methods, wanted, read)

    def _members(self, namespace: Mapping[str, Any], wanted: set[str], names: set[str]) -> str:
        texts = {}
        for name in sorted(wanted & namespace.keys()):
            value = namespace[name]
            # Without this name's removal, two modules that import each other would never end.
            texts[name] = self.text(value, names - {name}) or _library_name(value)
        return " ".join(f"{name}={text}" for name, text in texts.items() if text)


def _wrapped(value: Any) -> Any:
    for name in ("fget", "__func__", "__wrapped__"):
        if inspect.getattr_static(value, name, None) is not None:
            return getattr(value, name)
    return value.func if isinstance(value, functools.cached_property) else None


def _is_written(value: Any) -> bool:
    """Whether the value is a user's function, and not one that `dataclass` has generated."""
    generated = ("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__")
    if not inspect.isfunction(value) or not is_users(value):
        return False
    return value.__code__.co_filename != "<string>" or value.__name__ not in generated


def _library_name(value: Any) -> str:
    """Returns the name of a library's class or function, so that swapping it counts as an edit."""
    is_named = inspect.isclass(value) or inspect.isroutine(value)
    is_ours = str(getattr(value, "__module__", "")).startswith("bertgp_jax")
    return getattr(value, "__name__", "") if is_named and not is_ours else ""


def _callables(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _callables(item)
    elif isinstance(value, functools.partial):
        yield from _callables((value.func, value.args, *value.keywords.values()))
    elif callable(value):
        yield value


def _closed_over(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # a variable that only some branch assigns
            yield name, cell.cell_contents


def _every_instruction(code: types.CodeType) -> Iterator[dis.Instruction]:
    for each in dis.get_instructions(code):
        yield each
        if inspect.iscode(each.argval):
            yield from _every_instruction(each.argval)


def _names_read(functions: list[Any], also: set[str] | None = None) -> set[str]:
    """Returns the globals, free variables and attributes that the functions read and never set."""
    read, assigned = set(also or ()), set[str]()
    for function in functions:
        for each in _every_instruction(function.__code__):
            if each.opcode in dis.hasname or each.opcode in dis.hasfree:
                (assigned if each.opname.startswith("STORE") else read).add(each.argval)
    return read - assigned


def _instructions(code: types.CodeType) -> str:
    def argument(each: dis.Instruction) -> Any:
        if isinstance(each.argval, frozenset):
            return sorted(map(repr, each.argval))
        if each.opcode in dis.hasconst or each.opcode in dis.hasname:
            return "code" if inspect.iscode(each.argval) else each.argval
        return each.arg  # a local variable counts by its place, not by its name

    steps = (each for each in _every_instruction(code) if each.opname not in _WITHOUT_EFFECT)
    return repr([(each.opname, argument(each)) for each in steps])
