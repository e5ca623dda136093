"""The largest input that zslkeras accepts."""

MAX_CLASSES = 20_000
MAX_VALUES = 8_192
MAX_TABLE_BYTES = 256 * 2**20
MAX_PIXELS = 120_000_000
