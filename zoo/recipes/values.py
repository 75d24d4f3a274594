"""Reading the settings that users type, in YAML files and on the command line. None is run."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from vepm_envs.errors import InputError

MAX_FILE_BYTES = 100_000
_MOST_ALIASES = _DEEPEST = 20


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML 1.2 file of `name: value` lines, in which `1e-3` and `100_000` are numbers."""
    try:
        mapping = _load(_read_text(path))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        message = f"{place}: {getattr(error, 'problem', error)}"
        if start := getattr(error, "context_mark", None):
            message += f" ({error.context}, which starts on line {start.line + 1})"  # type: ignore[attr-defined]
        raise InputError(message) from None
    if not isinstance(mapping, dict | None):
        raise InputError(f"{path} should hold lines of the form 'name: value'")
    return mapping or {}


def place_of(path: Path, keys: Iterable[object]) -> str:
    """Such as `mine.yml, line 3`: where a file that `read_mapping` took has these nested keys."""
    node, line = _yaml().compose(_read_text(path)), 0
    for key in keys:
        for key_node, value_node in node.value if node.id == "mapping" else ():
            if key_node.value == str(key):
                node, line = value_node, key_node.start_mark.line
    return f"{path}, line {line + 1}"


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """`key:value` words, as RL Baselines3 Zoo takes them."""
    return {key: parse_value(text) for key, text in _split(pairs).items()}


def parse_grid(pairs: Iterable[str]) -> dict[str, list[Any]]:
    """`key:value,value,...` words. A value that is itself a list goes in brackets."""
    grid = {}
    for key, text in _split(pairs).items():
        if re.search(r"\d,0\d\d\b", text):
            raise InputError(f"{key}:{text} is ambiguous: commas part values, so write 100_000")
        is_call = text.startswith("dict(")  # as RL Baselines3 Zoo writes a mapping
        calls = re.split(r",\s*(?=dict\()", text)
        grid[key] = calls if is_call else parse_value(f"[{text}]")
        if not isinstance(grid[key], list) or not grid[key]:
            raise InputError(f"cannot read the values in {key}:{text}")
    return grid


def parse_value(text: str) -> Any:
    """A Python literal such as `(1, 2)` or `None`, or else YAML such as `[red, blue]`."""
    with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        return ast.literal_eval(text)
    try:
        value = _load(text)
    except YAMLError as error:
        raise InputError(f"cannot read {text!r}: {getattr(error, 'problem', error)}") from None
    # To YAML, a word such as #ff0000 is a comment and no value.
    return text if value is None and text.lower() not in ("null", "~") else value


def _split(pairs: Iterable[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for pair in pairs:
        key, _, text = pair.partition(":")
        if not key or not text:
            raise InputError(f"expected key:value with no space, not {pair!r}")
        if key in texts:
            raise InputError(f"{key} is given twice")
        texts[key] = text
    return texts


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for a recipe")
    try:
        text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    # How deep a tab is beside spaces depends on the editor, and depth decides the meaning.
    indents = list(re.finditer(r"^[ \t]+(?=[^\s#])", text, re.MULTILINE))
    for indent in indents:
        if indent[0][0] != indents[0][0][0]:
            line = text.count("\n", 0, indent.start()) + 1
            raise InputError(f"{path}, line {line}: indent with tabs or with spaces, not both")
    return text.expandtabs(4)


def _load(text: str) -> Any:
    # A few lines of nested aliases can stand for more data than there is memory.
    aliases = depth = 0
    for event in _yaml().parse(text):
        aliases += isinstance(event, AliasEvent)
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if aliases > _MOST_ALIASES or depth > _DEEPEST:
            problem = f"the limit is {_MOST_ALIASES} aliases and {_DEEPEST} levels of nesting"
            raise ConstructorError(problem=problem, problem_mark=event.start_mark)
    try:
        return _yaml().load(text)
    except (AssertionError, LookupError, TypeError, ValueError) as error:  # as for `!!bool maybe`
        raise YAMLError(f"a key or a value is not of its type ({error})") from error


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


class _Constructor(SafeConstructor):
    """A bare `None` is no value, as it is in a flag, and a date is text."""

    def construct_text(self, node: Any) -> str | None:
        return None if node.value == "None" and node.style is None else self.construct_scalar(node)


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.construct_text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_text)
