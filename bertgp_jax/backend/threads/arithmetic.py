"""The C expressions of JAX's element-wise primitives."""

from typing import Any

from bertgp_jax.backend.threads.code import ctype

_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_MATHS = "floor ceil sqrt cbrt exp exp2 expm1 log log1p sin cos tan sinh cosh tanh erf atan"
_ANY_TYPE = {
    **{name: f"{{0}} {operator} {{1}}" for name, operator in _OPERATORS.items()},
    **{name: f"{name}({{0}})" for name in _MATHS.split()},
    **dict.fromkeys(("copy", "stop_gradient", "pvary"), "{0}"),
    "max": "max_({0}, {1})",
    "min": "min_({0}, {1})",
    "clamp": "min_(max_({0}, {1}), {2})",
    "sign": "sign_({0})",
    "is_finite": "finite_({0})",
}
_FLOATS = {
    "neg": "-{0}",
    "abs": "fabs({0})",
    "div": "{0} / {1}",
    "rem": "fmod({0}, {1})",
    "pow": "pow({0}, {1})",
    "square": "{0} * {0}",
    "rsqrt": "1 / sqrt({0})",
    "logistic": "1 / (1 + exp(-{0}))",
}
# A signed number that overflows is undefined in C++, so these work unsigned.
_WHOLE = {name: f"(u64){{0}} {_OPERATORS[name]} (u64){{1}}" for name in ("add", "sub", "mul")} | {
    "neg": "0 - (u64){0}",
    "abs": "abs_({0})",
    "div": "div_({0}, {1})",
    "rem": "rem_({0}, {1})",
    "square": "(u64){0} * (u64){0}",
    "not": "~{0}",
    "shift_left": "left_({0}, {1})",
    "shift_right_logical": "right_({0}, {1})",
}
_BY_KIND = {"f": _FLOATS, "i": _WHOLE, "u": _WHOLE, "b": {"not": "!{0}"}}


def formula(name: str, params: dict[str, Any], inputs: list[Any], output: Any) -> str | None:
    """Returns an element-wise primitive's C expression, or None for any other primitive.

    Args:
        name: The primitive's name.
        params: Its parameters.
        inputs: The shapes and types of its inputs. The expression has a format field for each.
        output: The shape and type of its output.
    """
    text = _special(name, params, inputs, output)
    text = text or _BY_KIND.get(output.dtype.kind, {}).get(name) or _ANY_TYPE.get(name)
    return text and f"(({ctype(output)})({text}))"


def _special(name: str, params: dict[str, Any], inputs: list[Any], output: Any) -> str | None:
    match name:
        case "convert_element_type":
            truncates = inputs[0].dtype.kind == "f" and output.dtype.kind in "iu"
            return f"whole_<{ctype(output)}>({{0}})" if truncates else "{0}"
        case "bitcast_convert_type" if inputs[0].dtype.itemsize == output.dtype.itemsize:
            return f"bits_<{ctype(output)}>({{0}})"
        case "select_n":
            cases = "".join(f"{{0}} == {k} ? {{{k + 1}}} : " for k in range(len(inputs) - 2))
            return f"{cases}{{{len(inputs) - 1}}}"
        case "round":
            return "rint({0})" if params["rounding_method"] else "round({0})"
        case "integer_pow" if output.dtype.kind == "f":
            power = _power(abs(params["y"]))
            return power if params["y"] >= 0 else f"1 / {power}"
        case "integer_pow":
            return _power(params["y"]).replace("{0}", "(u64){0}")
    return None


def _power(exponent: int) -> str:
    """Prints an integer power by repeated squaring, which rounds as XLA's does."""
    factors, square = [], "{0}"
    for bit in f"{exponent:b}"[::-1]:
        factors += [square] * int(bit)
        square = f"({square} * {square})"
    return f"({' * '.join(factors) or 1})"
