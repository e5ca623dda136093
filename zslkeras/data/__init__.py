"""Every source of data, read into one `Task`. Nothing here prints, or imports TensorFlow until it must."""

from zslkeras.config.settings import DataSource
from zslkeras.data.loading import DATASETS, load_task
from zslkeras.data.sources.drawing import draw_shapes
from zslkeras.data.sources.feature_files import write_features
from zslkeras.data.sources.folders import class_images
from zslkeras.data.sources.shapes import write_shapes
from zslkeras.data.tables.encoding import input_columns
from zslkeras.data.tables.reading import encode_rows, read_class_table
from zslkeras.data.task import ClassTable, Task
from zslkeras.data.writing import write_csv

__all__ = [
    "DATASETS",
    "ClassTable",
    "DataSource",
    "Task",
    "class_images",
    "draw_shapes",
    "encode_rows",
    "input_columns",
    "load_task",
    "read_class_table",
    "write_csv",
    "write_features",
    "write_shapes",
]
