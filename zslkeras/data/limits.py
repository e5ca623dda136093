"""The least and the largest input that zslkeras accepts."""

from zslkeras.support.errors import InputError

FEWEST_SEEN_CLASSES = 3
"""To hold one out, and still learn from how the others differ."""
MAX_CLASSES = 20_000
MAX_VALUES = 8_192
MAX_TABLE_BYTES = 256 * 2**20
MAX_PIXELS = 120_000_000


def too_large(table: object) -> InputError:
    return InputError(f"{table} is over the limit of {MAX_TABLE_BYTES >> 20} MB. Drop columns or decimals.")


def check_class_count(table: object, count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"{table} has {count:,} rows, over the limit of {MAX_CLASSES:,} classes. Drop some.")


def check_value_count(table: object, count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"{table} gives a class {count:,} values, over the limit of {MAX_VALUES:,}. Drop some columns."
        )
