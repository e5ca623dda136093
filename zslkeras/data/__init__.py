"""Every source of data, read into one `Task`. Nothing here prints, or imports TensorFlow until it must."""

from zslkeras.data.drawing import draw_shapes
from zslkeras.data.loading import DATASETS, load_task
from zslkeras.data.names import match_name
from zslkeras.data.source import DataSource
from zslkeras.data.task import ClassTable, Image, Task

__all__ = ["DATASETS", "ClassTable", "DataSource", "Image", "Task", "draw_shapes", "load_task", "match_name"]
