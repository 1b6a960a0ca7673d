"""Edits one value in YAML text, and leaves every other character where it was.

Loading and dumping would re-indent, re-quote and re-wrap a person's file. So the parser only
says where things stand, the text is spliced, and the result is parsed again to prove that
nothing else changed its meaning. Scalars stay strings throughout.
"""

import warnings
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from chips_hermes.hermes.setup.files import BOM, Unfit, newline_of

Keys = tuple[str, ...]
MOST_VALUES = 100_000  # With aliases written out.
MOST_DEPTH = 50


def read(text: str, keys: Keys) -> Any:
    """A string, list or dict; None where there is nothing."""
    value = _load(text)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def spelling(text: str, keys: Keys) -> str | None:
    """The value as it is written, quotes and all; None if its key is not written there."""
    text = text.removeprefix(BOM)
    pairs = _descend(_compose(text), keys)
    if len(pairs) < len(keys):
        return None
    start, end = _span(text, *pairs[-1])
    return text[start:end].strip()


def assign(text: str, keys: Keys, source: str) -> str:
    """Sets the value to `source`, which is one line of YAML. Missing sections are made."""
    return _proven(text, _assign(text.removeprefix(BOM), keys, source), keys, _load(source))


def remove(text: str, keys: Keys) -> str:
    """Takes out the entry, and any section that held nothing else."""
    body = text.removeprefix(BOM)
    root = _compose(body)
    pairs = _descend(root, keys)
    if len(pairs) < len(keys):
        return text
    parent = pairs[-2][1] if len(pairs) > 1 else root
    assert parent is not None
    start, end = pairs[-1][0].start_mark.index, _span(body, *pairs[-1])[1]
    if getattr(parent, "flow_style", False):
        rest = body[end:].lstrip()
        edited = body[:start] + rest.removeprefix(",").lstrip(" ")
    else:
        line_end = body.find(newline_of(body)[-1], end - 1) + 1 or len(body)
        indent = body.rfind(newline_of(body)[-1], 0, start) + 1
        comment = body[end:line_end].lstrip(" \t")
        edited = (
            body[:start] + comment if comment.startswith("#") else body[:indent] + body[line_end:]
        )
    _load(edited)
    edited = text[: len(text) - len(body)] + edited
    return remove(edited, keys[:-1]) if len(keys) > 1 and len(parent.value) == 1 else edited


def add_item(text: str, keys: Keys, word: str) -> str:
    """Puts a plain word first in a list."""
    body = text.removeprefix(BOM)
    node = _list_at(body, keys)
    at = node.start_mark.index
    if node.flow_style:
        at = body.index("[", at) + 1
        edited = f"{body[:at]}{word}{', ' * bool(node.value)}{body[at:]}"
    else:
        at = body.rindex("-", 0, node.value[0].start_mark.index)
        indent = body[body.rfind(newline_of(body)[-1], 0, at) + 1 : at]
        edited = f"{body[:at]}- {word}{newline_of(body)}{indent}{body[at:]}"
    return _proven(text, edited, keys, [word, *read(body, keys)])


def remove_item(text: str, keys: Keys, word: str) -> str:
    body = text.removeprefix(BOM)
    node = _list_at(body, keys)
    item = next(each for each in node.value if each.value == word)
    start, end = item.start_mark.index, item.end_mark.index
    rest = read(body, keys)
    rest.remove(word)
    if node.flow_style:
        edited = body[:start] + body[end:].lstrip(" ").removeprefix(",").lstrip(" ")
        return _proven(text, edited, keys, rest)
    newline = newline_of(body)[-1]
    start, end = body.rfind(newline, 0, start) + 1, body.find(newline, end) + 1 or len(body)
    return _proven(text, body[:start] + body[end:], keys, rest or None)


def _list_at(text: str, keys: Keys) -> SequenceNode:
    pairs = _descend(_compose(text), keys)
    if len(pairs) < len(keys) or not isinstance(pairs[-1][1], SequenceNode):
        raise Unfit(f"has no list at {'.'.join(keys)}")
    return pairs[-1][1]


def _proven(text: str, edited: str, keys: Keys, value: Any) -> str:
    body = text.removeprefix(BOM)
    if not _means(edited, _with(_load(body), keys, value)):
        raise Unfit(f"is written so that {'.'.join(keys)} cannot be changed alone")
    return text[: len(text) - len(body)] + edited


def _assign(text: str, keys: Keys, source: str) -> str:
    root, newline = _compose(text), newline_of(text)
    pairs = _descend(root, keys)
    missing = keys[len(pairs) :]
    if not missing:
        start, end = _span(text, *pairs[-1])
        return f"{text[:start]}{' ' * (start == end)}{source}{text[end:]}"
    node = pairs[-1][1] if pairs else root
    if isinstance(node, MappingNode) and node.flow_style:
        at = text.index("{", node.start_mark.index) + 1
        entry = ": {".join(missing) + f": {source}" + "}" * (len(missing) - 1)
        return f"{text[:at]}{entry}{', ' * bool(node.value)}{text[at:]}"
    if not (isinstance(node, MappingNode) or _is_null(node)):
        raise Unfit(f"has no section of settings at {'.'.join(keys[: len(pairs)]) or 'its top'}")
    if isinstance(node, MappingNode):
        column = node.value[0][0].start_mark.column
    else:
        column = pairs[-1][0].start_mark.column + 2 if pairs else 0
    if not pairs:  # At the end, before any end-of-document mark.
        at = len(text)
        if text.rstrip().endswith(f"{newline}..."):
            at = text.rindex("...")
    else:  # Right under the section's name.
        key, value = pairs[-1]
        if _is_null(value):
            start, end = _span(text, key, value)
            text = text[:start] + text[end:]
        found = text.find(newline[-1], key.end_mark.index)
        at = found + 1 if found >= 0 else len(text)
    lines = [f"{' ' * (column + 2 * depth)}{name}:" for depth, name in enumerate(missing)]
    lead = newline if text[:at] and not text[:at].endswith(("\n", "\r")) else ""
    return f"{text[:at]}{lead}{newline.join(lines)} {source}{newline}{text[at:]}"


def _span(text: str, key: Node, value: Node) -> tuple[int, int]:
    after_colon = text.find(":", key.end_mark.index) + 1
    if isinstance(value, ScalarNode) and not value.value and not value.style:
        return after_colon, after_colon
    if value.start_mark.index < after_colon:
        raise Unfit(f"takes {key.value} from an alias")
    return value.start_mark.index, value.end_mark.index


def _descend(node: Node | None, keys: Keys) -> list[tuple[Node, Node]]:
    """The entries along `keys`, as far as they exist. Of a repeated key, Hermes reads the last."""
    pairs = []
    for name in keys:
        entries = node.value if isinstance(node, MappingNode) else []
        if not (named := [pair for pair in entries if pair[0].value == name]):
            break
        pairs.append(named[-1])
        node = named[-1][1]
    return pairs


def _compose(text: str) -> Node | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            node: Node | None = YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        line = f" near line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise Unfit(f"is not valid YAML{line}") from None
    except YAMLError:
        raise Unfit("holds characters that YAML does not allow; it must be UTF-8 text") from None
    except RecursionError:
        raise Unfit(f"is nested more than {MOST_DEPTH} deep") from None
    return node


def _is_null(node: Node | None) -> bool:
    return node is None or str(node.tag).endswith(":null")


def _load(text: str) -> Any:
    return _plain(_compose(text.removeprefix(BOM)), iter(range(MOST_VALUES)), 0)


def _plain(node: Node | None, allowance: Iterator[int], depth: int) -> Any:
    if next(allowance, None) is None or depth > MOST_DEPTH:
        raise Unfit(f"has over {MOST_VALUES:,} values or is nested more than {MOST_DEPTH} deep")
    if node is None or _is_null(node):
        return None
    if isinstance(node, SequenceNode):
        return [_plain(item, allowance, depth + 1) for item in node.value]
    if not isinstance(node, MappingNode):
        return node.value
    own = {str(key.value): _plain(value, allowance, depth + 1) for key, value in node.value}
    merged = own.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        own = inherited | own if isinstance(inherited, dict) else own
    return own


def _with(tree: Any, keys: Keys, value: Any) -> Any:
    if not keys:
        return value
    tree = tree if isinstance(tree, dict) else {}
    return tree | {keys[0]: _with(tree.get(keys[0]), keys[1:], value)}


def _means(text: str, tree: Any) -> bool:
    try:
        return bool(_load(text) == tree)
    except Unfit:
        return False
