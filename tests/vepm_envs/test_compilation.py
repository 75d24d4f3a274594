"""The traps of numba's disk cache."""

import importlib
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


def test_kernels_run_where_no_cache_folder_is_writable(load, monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert [load(1), load(1)] == [(1, False), (1, False)]


def test_a_rule_typed_at_a_prompt_has_no_file_and_still_runs():
    prompt = {"__name__": "__main__"}
    exec(CALLEE.format(3), prompt)
    answer = prompt["answer"]
    assert kernel(lambda: answer())() == 3
