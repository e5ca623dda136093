"""The least and the largest input that zslkeras accepts."""

from zslkeras.support.errors import InputError

FEWEST_SEEN_CLASSES = 3
"""To hold one out, and still learn from how the others differ."""
MANY_CLASSES = 4_096
"""Past this many, a fit approximates what would grow with their square, and takes fewer photos of each."""
SURE = 0.8
"""A less likely answer is in doubt."""
MAX_CLASSES = 20_000
MAX_VALUES = 8_192
MAX_TABLE_BYTES = 256 * 2**20
MAX_PIXELS = 120_000_000


def photos_a_class(usual: int, classes: int) -> int:
    """As many as keep the total within that of `MANY_CLASSES`."""
    return min(usual, usual * MANY_CLASSES // classes)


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
