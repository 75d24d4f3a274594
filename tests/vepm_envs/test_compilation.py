"""The traps of numba's disk cache."""

import errno
import importlib
import os
import sys

import numba.core.caching
import pytest

from vepm_envs.compilation import kernel

CALLEE = "from vepm_envs.compilation import rule\n@rule\ndef answer():\n    return {}\n"
CALLER = """
from callee import answer
from vepm_envs.compilation import kernel
@kernel
def ask():
    return answer()
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "caller.py").write_text(CALLER)

    def load_with(answer):
        (tmp_path / "callee.py").write_text(CALLEE.format(answer))
        importlib.invalidate_caches()
        ask = importlib.import_module("caller").ask
        result = ask()
        del sys.modules["caller"], sys.modules["callee"]
        return result, bool(ask.stats.cache_hits)

    return load_with


def test_the_cache_is_used_until_a_rule_in_another_file_changes(load):
    assert [load(1), load(1), load(2)] == [(1, False), (1, True), (2, False)]


def test_it_follows_a_rule_that_calls_itself_and_is_defined_below_the_kernel(load, tmp_path):
    (tmp_path / "caller.py").write_text("""
import callee
from vepm_envs.compilation import kernel, large_rule
@large_rule
def above(parts):
    if len(parts) == 1:
        return 0
    return above(parts[1:])
@kernel
def ask():
    return above((0, 0)) + below()
@large_rule
def below():
    return callee.answer()
""")
    assert [load(1), load(1), load(2)] == [(1, False), (1, True), (2, False)]


def test_kernels_run_where_no_cache_folder_is_writable(load, monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert [load(1), load(1)] == [(1, False), (1, False)]


def test_a_rule_typed_at_a_prompt_has_no_file_and_still_runs():
    prompt = {"__name__": "__main__"}
    exec(CALLEE.format(3), prompt)
    answer = prompt["answer"]
    assert kernel(lambda: answer())() == 3


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:900] + bytes(99) + data[999:]],
    ids=["empty", "cut short", "with a hole"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(load, tmp_path, damage):
    load(1)
    for path in (tmp_path / "__pycache__").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [load(1), load(1)] == [(1, False), (1, True)]


def test_kernels_run_when_the_quota_fills_after_import(load, tmp_path, monkeypatch):
    def full(*paths):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(os, "replace", full)
    assert [load(1), load(1)] == [(1, False), (1, False)]
    assert not list((tmp_path / "__pycache__").iterdir())


def test_workers_that_compile_different_signatures_at_once_keep_both(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "doubling.py").write_text(
        "from vepm_envs.compilation import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )

    def worker():
        double = importlib.import_module("doubling").double
        del sys.modules["doubling"]
        return double

    first, second, replace = worker(), worker(), os.replace

    def overtaken(*paths):
        monkeypatch.setattr(os, "replace", replace)
        second(0.25)
        replace(*paths)

    monkeypatch.setattr(os, "replace", overtaken)
    first(2)
    later = worker()
    assert (later(2), later(0.25), later.stats.cache_hits.total()) == (4, 0.5, 2)
