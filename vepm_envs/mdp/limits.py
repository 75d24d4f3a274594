"""The size past which a table is refused instead of allocated."""

from decimal import Decimal

from vepm_envs.errors import InputError

MAX_TABLE_ENTRIES = 200_000_000

_USE_FEWER_FEATURES = (
    "work on fewer features, as in partial_model(mdp, minimal_features(mdp, gamma).features), "
    "or ask for single states with a solution's value_at and action_at"
)


class TableTooLargeError(InputError):
    """A table with too many entries, as a rule more than `MAX_TABLE_ENTRIES`, was asked for."""


def check_table_size(
    table: str, entries: int, way_out: str = _USE_FEWER_FEATURES, limit: int = MAX_TABLE_ENTRIES
) -> None:
    """Refuse to build `table` if it has too many entries."""
    if entries > limit:
        raise TableTooLargeError(
            f"{table} would have {spell_count(entries)} entries, and the limit is {limit:,}; "
            f"{way_out}"
        )


def spell_count(count: int) -> str:
    """A product can have more states than a float holds, and more digits than Python prints."""
    return f"{count:,}" if count < 10**40 else f"{Decimal(count):.2e}"
