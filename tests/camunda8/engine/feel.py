"""A sliver of FEEL: literals, lists, paths, + - *, comparisons, and, or, not().

With = spelt ==, that much is also Python syntax, so `ast` parses it.
"""

import ast
import operator
import re

from camunda8.engine.rejections import unsupported

_CONSTANTS = {"true": True, "false": False, "null": None}
_STRING_OR_EQUALS = re.compile(r'("(?:[^"\\]|\\.)*")|(?<![<>!])=')
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Not: lambda value: not value if isinstance(value, bool) else None,
    ast.And: lambda *values: _decide(values, False),
    ast.Or: lambda *values: _decide(values, True),
}


def parse(text):
    """A function of the visible variables. Text without a leading = stands for itself."""
    if not text.startswith("="):
        return lambda _variables: text
    source = _STRING_OR_EQUALS.sub(lambda match: match[1] or "==", text[1:])
    try:
        return _compile(ast.parse(f"({source})", mode="eval").body)
    except SyntaxError:
        raise unsupported(f"the expression {text}") from None


def _compile(node):
    match node:
        case ast.Constant(value):
            return lambda _variables: value
        case ast.Name(name):
            return lambda variables: _CONSTANTS.get(name, variables.get(name))
        case ast.Attribute(owner, name):
            return _apply(lambda value: dict.get(value, name), [owner])
        case ast.List(items):
            return _apply(lambda *values: list(values), items)
        case ast.UnaryOp(sign, operand):
            operands = [operand]
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            operands = [left, right]
        case ast.BoolOp(sign, operands):
            pass
        case _:
            raise SyntaxError
    if type(sign) not in _OPERATORS:
        raise SyntaxError
    return _apply(_OPERATORS[type(sign)], operands)


def _apply(function, nodes):
    operands = [_compile(node) for node in nodes]

    def evaluate(variables):
        try:
            return function(*(operand(variables) for operand in operands))
        except TypeError:  # In FEEL, operands of the wrong type give null.
            return None

    return evaluate


def _decide(values, decisive):
    if any(value is decisive for value in values):
        return decisive
    return not decisive if all(isinstance(value, bool) for value in values) else None
