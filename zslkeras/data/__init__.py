"""Every source of data, read into one `Task`. Nothing here prints, or imports TensorFlow until it must."""

from zslkeras.config.settings import DataSource
from zslkeras.data.loading import load_task
from zslkeras.data.sources.shapes import write_shapes
from zslkeras.data.tables.encoding import input_columns
from zslkeras.data.tables.reading import encode_rows
from zslkeras.data.task import ClassTable, Task

__all__ = ["ClassTable", "DataSource", "Task", "encode_rows", "input_columns", "load_task", "write_shapes"]
