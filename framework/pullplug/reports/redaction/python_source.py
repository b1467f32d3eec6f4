"""Redacts a Python scenario through its syntax tree, so that it still runs."""

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pullplug.engines.safe_options import is_secret_name
from pullplug.reports.redaction.commands import redact_command
from pullplug.reports.redaction.redactor import FIELD, Redactor

_TAKES_SETTINGS = ("server", "cluster", "recover", "restart", "set_global")
_TAKES_WORDS = ("application", "command", "job", "router")
_SERVER_OPTION = re.compile(r"(\w+:)?(loose|wsrep|feedback)[-_]")


def redact_python(source: str, redactor: Redactor) -> str:
    """Redact a module. If it has a secret, it is written anew, and so loses its comments."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return redactor.text(source)
    before = ast.dump(tree)
    _Module(tree, redactor).redact()
    unchanged = ast.dump(tree) == before and not redactor.changes_comments(source)
    return source if unchanged else ast.unparse(tree) + "\n"


class _Module:
    def __init__(self, tree: ast.Module, redactor: Redactor) -> None:
        self._nodes = list(ast.walk(tree))
        self._redactor = redactor
        self._values: dict[str, list[ast.expr]] = defaultdict(list)
        """What each variable, argument or key is given anywhere in the file, by its name."""
        for node in self._nodes:
            for name, value in _bindings(node):
                self._values[name].append(value)

    def redact(self) -> None:
        for node in self._nodes:
            self._redact_settings(node)
            self._redact_words(node)
        secrets = [
            v for name, values in self._values.items() if is_secret_name(name) for v in values
        ]
        secrets += [field for node in self._nodes for field in self._secret_fields(node)]
        for constant in self._strings(secrets):
            constant.value = self._redactor.secret(str(constant.value))
        # The second round finds the secrets that the first learnt only further down.
        self._redact_strings()
        self._redact_strings()

    def _redact_settings(self, node: ast.AST) -> None:
        match node:
            case ast.Call(ast.Attribute(attr=method), arguments, keywords) if (
                method in _TAKES_SETTINGS
            ):
                given = [*arguments, *(k.value for k in keywords if k.arg == "settings")]
                pairs = [pair for value in self._resolve(given) for pair in _bindings(value)]
            case ast.Dict():
                pairs = [pair for pair in _bindings(node) if _SERVER_OPTION.match(pair[0])]
            case _:
                return
        for name, value in pairs:
            for constant in self._strings([value]):
                constant.value = self._redactor.option(name, str(constant.value))

    def _redact_words(self, node: ast.AST) -> None:
        match node:
            case ast.Call(ast.Attribute(attr=method), given, keywords) if method in _TAKES_WORDS:
                values = self._resolve([*given, *(keyword.value for keyword in keywords)])
            case _:
                return
        for command in (each for each in values if isinstance(each, ast.List | ast.Tuple)):
            constants = [next(iter(self._strings([word])), None) for word in command.elts]
            words = [str(constant.value) if constant else "{}" for constant in constants]
            for constant, word in zip(
                constants, redact_command(words, self._redactor), strict=True
            ):
                if constant:
                    constant.value = word

    def _secret_fields(self, node: ast.AST) -> list[ast.expr]:
        """Find the expressions that a formatted string puts in the place of a secret."""
        parts = _formatted(node)
        if all(isinstance(part, str) for part in parts):
            return []
        text = "".join(p if isinstance(p, str) else f"field{n}x" for n, p in enumerate(parts))
        redacted = copy.deepcopy(self._redactor).string(text)
        fields = ((n, part) for n, part in enumerate(parts) if not isinstance(part, str))
        return [part for n, part in fields if f"field{n}x" not in redacted]

    def _redact_strings(self) -> None:
        docstrings = {node.value for node in self._nodes if isinstance(node, ast.Expr)}
        pieces = {v for node in self._nodes if isinstance(node, ast.JoinedStr) for v in node.values}
        for node in self._nodes:
            if isinstance(node, ast.JoinedStr):
                self._redact_f_string(node)
            elif isinstance(node, ast.Constant) and node not in pieces:
                change = self._redactor.text if node in docstrings else self._redactor.string
                if isinstance(node.value, str):
                    node.value = change(node.value)
                elif isinstance(node.value, bytes):
                    node.value = change(node.value.decode("latin-1")).encode("latin-1")

    def _redact_f_string(self, node: ast.JoinedStr) -> None:
        parts = [
            str(value.value) if isinstance(value, ast.Constant) else f"{{field{n}}}"
            for n, value in enumerate(node.values)
        ]
        if (text := self._redactor.string("".join(parts))) != "".join(parts):
            pieces = enumerate(re.split(r"\{field(\d+)\}", text))
            node.values = [node.values[int(p)] if n % 2 else ast.Constant(p) for n, p in pieces]

    def _strings(self, expressions: Iterable[ast.expr]) -> list[ast.Constant]:
        found = self._resolve(expressions)
        return [e for e in found if isinstance(e, ast.Constant) and isinstance(e.value, str)]

    def _resolve(self, expressions: Iterable[ast.expr]) -> list[ast.expr]:
        """List the expressions, and all those that may give them their values."""
        found = list(expressions)
        for expression in found:
            sources: Sequence[ast.expr] = ()
            match expression:
                case ast.Name(name) | ast.Attribute(attr=name):
                    sources = self._values.get(name, ())
                case ast.BinOp(left, ast.BitOr(), right) | ast.IfExp(_, left, right):
                    sources = (left, right)
                case ast.BoolOp(_, choices):
                    sources = choices
                case ast.Dict(keys, values):
                    sources = [v for key, v in zip(keys, values, strict=True) if key is None]
                case ast.Call(ast.Attribute(attr="get" | "getenv"), [_, default]):
                    sources = [default]
            found += [source for source in sources if source not in found]
        return found


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name to which this node gives a value, with that value."""
    match node:
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            yield from _unpacked(target, value)
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            yield from ((str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant))
        case ast.arguments(args=arguments, defaults=defaults):
            names = (argument.arg for argument in reversed(arguments))
            yield from zip(names, reversed(defaults), strict=False)
        case ast.For(target, ast.List(rows) | ast.Tuple(rows)):
            yield from (pair for row in rows for pair in _unpacked(target, row))
        case ast.Call(ast.Attribute(attr="parametrize"), [declared, ast.List(rows), *_]):
            each: list[ast.expr] = [ast.Name(n) for n in re.findall(r"\w+", ast.unparse(declared))]
            target = each[0] if len(each) == 1 else ast.Tuple(each)
            yield from (pair for row in rows for pair in _unpacked(target, row))


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    match target, value:
        case (
            ast.Name(name) | ast.Attribute(attr=name) | ast.Subscript(_, ast.Constant(str(name))),
            _,
        ):
            yield name, value
        case ast.Tuple(targets), ast.Tuple(values):
            for inner in zip(targets, values, strict=False):
                yield from _unpacked(*inner)


def _formatted(node: ast.AST) -> list[str | ast.expr]:
    """Split a string that is put together in any usual way into its text and its expressions."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.JoinedStr(values):
            return [part for value in values for part in _formatted(value)]
        case ast.FormattedValue(value, conversion):
            return ["'", value, "'"] if conversion == ord("r") else [value]
        case ast.BinOp(left, ast.Add(), right):
            return [*(_formatted(left) or [left]), *(_formatted(right) or [right])]
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), values):
            return _filled(text, values.elts if isinstance(values, ast.Tuple) else [values], "")
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
            return _filled(text, [*values, *(keyword.value for keyword in keywords)], "")
        case ast.Call(_, [ast.Constant(str(text)), ast.Tuple(values) | ast.List(values)]):
            return _filled(text, values, "'")  # A driver quotes a statement's parameters.
        case ast.Call(_, [ast.Constant(str(text)), *values]):
            return _filled(text, values, "'")
    return []


def _filled(template: str, values: Sequence[ast.expr], quote: str) -> list[str | ast.expr]:
    first, *texts = FIELD.split(template)
    pairs = zip(values, texts, strict=False)
    return [first, *(part for value, text in pairs for part in (quote, value, quote + text))]
