"""Reading the settings that users type, in YAML files and on the command line. None is run."""

import ast
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.events import AliasEvent

MAX_FILE_BYTES = 100_000


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML 1.2 file of `name: value` lines, in which `1e-3` and `100_000` are numbers."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for a recipe")
    try:
        mapping = _load(path.read_text(encoding="utf-8-sig").expandtabs(4))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise ValueError(f"{place}: {getattr(error, 'problem', error)}") from None
    if not isinstance(mapping, dict):
        raise ValueError(f"{path} should hold lines of the form 'name: value'")
    return mapping


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """`key:value` words, as RL Baselines3 Zoo takes them."""
    return {key: parse_value(text) for key, text in _split(pairs).items()}


def parse_grid(pairs: Iterable[str]) -> dict[str, list[Any]]:
    """`key:value,value,...` words. A value that is itself a list goes in brackets."""
    grid = {}
    for key, text in _split(pairs).items():
        if re.search(r"\d,0\d\d\b", text):
            raise ValueError(f"{key}:{text} is ambiguous: commas part values, so write 100_000")
        grid[key] = parse_value(f"[{text}]")
        if not isinstance(grid[key], list) or not grid[key]:
            raise ValueError(f"cannot read the values in {key}:{text}")
    return grid


def parse_value(text: str) -> Any:
    """A Python literal such as `(1, 2)` or `None`, or else YAML such as `[red, blue]`."""
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        pass
    try:
        return _load(text)
    except YAMLError as error:
        raise ValueError(f"cannot read {text!r}: {getattr(error, 'problem', error)}") from None


def _split(pairs: Iterable[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for pair in pairs:
        key, _, text = pair.partition(":")
        if not key or not text:
            raise ValueError(f"expected key:value with no space, not {pair!r}")
        if key in texts:
            raise ValueError(f"{key} is given twice")
        texts[key] = text
    return texts


def _load(text: str) -> Any:
    # A few lines of nested aliases can stand for more data than there is memory.
    if sum(isinstance(e, AliasEvent) for e in YAML(typ="safe", pure=True).parse(text)) > 20:
        raise YAMLError("more than 20 aliases")
    return YAML(typ="safe", pure=True).load(text)
