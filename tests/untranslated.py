"""Finds, in the source and the page's templates, words that would reach a person untranslated."""

import ast
import re
from html.parser import HTMLParser
from string import Formatter

import jinja2
from jinja2 import nodes

from tests.catalogue import MAKERS, calls

_ERRORS = """AdapterError NeedsOperator NotSent OutcomeUnknown ContentRefused MessageGone
    MessageLocked ServiceError ShapeError UsageError ConfigError"""
# Each function whose arguments a person reads, with the first such argument.
_SHOWN = dict.fromkeys([*_ERRORS.split(), "retrying", "rejected"], 0)
_SHOWN |= {"problem": 1, "of": 1, "about": 1, "at": 1, "broken": 0, "contained": 1, "Finding": 1}
_SHOWN |= dict.fromkeys(("note", "say", "worded", "translated", "print", "exit"), 0)
# Those whose keywords are put into a template.
_FILLED = ("Text", "error", "mistake", "given")
_PROSE = re.compile(r"[A-Za-z]{2}[,:;.]? (a )?[A-Za-z]{2}|[ぁ-ん]")
_NAMES = {"Discord", "Excel", "Markdown", "Matrix", "Slack", "Word"}
_READ_ATTRIBUTES = ("alt", "aria-label", "label", "placeholder", "title")


def placeholders(template):
    """With their formats, since one that is changed can fail."""
    return {(name, form) for _, name, form, _ in Formatter().parse(template) if name is not None}


def in_python(source, validates=False):
    """`validates` says that its `ValueError`s are a config's mistakes."""
    shown = _SHOWN | ({"ValueError": 0} if validates else {})
    assigned = _assignments(source)
    for name, call in calls(source):
        if name in ("error", "warning") and _is_log(call.func):
            continue
        values = call.args[shown[name] :] if name in shown else []
        values += [each.value for each in call.keywords if name in _FILLED or each.arg == "fix"]
        for value in values:
            if any(map(_is_prose, _literals(value, assigned))):
                yield f"{value.lineno}: {ast.unparse(value)} is not a Text"
            elif name in _ERRORS.split() and _is_flattened(value):
                yield f"{value.lineno}: {ast.unparse(value)} makes plain English of its parts"
        for template in call.args[: MAKERS.get(name, 0)]:
            if _is_flattened(template):
                yield f"{template.lineno}: {ast.unparse(template)} is not a literal"
        if name == "Text" and isinstance(template := call.args[0], ast.Constant):
            given = {each.arg for each in call.keywords}
            if None not in given and (lacking := _names(template.value) - given):
                yield f"{call.lineno}: nothing is given for {sorted(lacking)}"


def in_template(source):
    tree, page = jinja2.Environment().parse(source), _Page()
    pieces = (
        each.data if isinstance(each, nodes.TemplateData) else "…"
        for output in tree.find_all(nodes.Output)
        for each in output.nodes
    )
    page.feed("".join(pieces))
    page.close()
    yield from (f"{words!r} is not translated" for words in page.words)
    for call in tree.find_all(nodes.Call):
        if getattr(call.node, "name", "") != "_":
            continue
        if not isinstance(template := call.args[0], nodes.Const):
            yield f"{call.lineno}: its template is not a literal"
        elif lacking := _names(template.value) - {each.key for each in call.kwargs}:
            yield f"{call.lineno}: nothing is given for {sorted(lacking)}"
    templates = {id(call.args[0]) for call in tree.find_all(nodes.Call) if _translates(call)}
    for output in tree.find_all(nodes.Output):
        for each in output.find_all(nodes.Const):
            if id(each) not in templates and re.match(r"[A-Z][a-z]* \w|.*[ぁ-ん]", str(each.value)):
                yield f"{each.lineno}: {each.value!r} is not translated"


def _is_log(function):
    return re.search(r"log(ger)?(\(\))?\.\w+$", ast.unparse(function))


def _translates(call):
    return getattr(call.node, "name", "") == "_"


def _is_prose(text):
    return _PROSE.search(text) and not text.startswith("moji-relay ")


def _names(template):
    return {name for name, _ in placeholders(template)}


def _assignments(source):
    """What each name is given anywhere in the file."""
    found = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assign):
            targets = node.targets
        elif isinstance(node, ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
            targets = [node.target]
        else:
            continue
        for target in targets:
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            for name, value in pairs:
                found.setdefault(getattr(name, "id", None), []).append(value)
    return found


def _literals(value, assigned):
    """The plain strings that a value may be made of."""
    match value:
        case ast.Constant(value=str(words)):
            yield words
            return
        case ast.Name(id=name):
            parts = assigned.get(name, ())
            assigned = assigned | {name: ()}
        case ast.JoinedStr(values=parts) | ast.BoolOp(values=parts) | ast.Dict(values=parts):
            pass
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            parts = one, other
        case ast.FormattedValue(value=inner) | ast.Subscript(value=inner):
            parts = [inner]
        case ast.Call(func=ast.Attribute(value=inner, attr="format" | "get")):
            parts = [inner]
        case _:
            parts = ()
    for part in parts:
        yield from _literals(part, assigned)


def _is_flattened(value):
    method = getattr(getattr(value, "func", None), "attr", "")
    return isinstance(value, ast.JoinedStr | ast.BinOp) or method in ("join", "format")


class _Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.words, self._in_code = [], False

    def handle_starttag(self, tag, attributes):
        self._in_code = tag in ("code", "kbd", "script", "style")
        for name, value in attributes:
            if name in _READ_ATTRIBUTES:
                self._read(value or "")

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        if not self._in_code:
            self._read(data)

    def _read(self, text):
        # A lone word in lower case is a name or an address.
        if _is_prose(text) or set(re.findall(r"\b[A-Z][a-z]{2,}", text)) - _NAMES:
            self.words.append(text.strip())
