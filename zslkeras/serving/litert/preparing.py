"""Converting a stored model once, so that later commands start without TensorFlow."""

from zslkeras.data.task import ClassTable
from zslkeras.extraction.litert import can_cache, read_cached, write_cached
from zslkeras.extraction.runtimes import has_gpu
from zslkeras.network import Network
from zslkeras.serving.litert.converted import Converted, cache_name
from zslkeras.serving.litert.converting import PRECISIONS, NotConvertibleError, convert_network
from zslkeras.storage.model_file import ModelFile
from zslkeras.support.progress import Progress


def prepare(
    network: Network, table: ClassTable, file: ModelFile, precision: str, progress: Progress
) -> Converted | None:
    """None if the model does not convert, a GPU runs it faster, or there is no cache to keep it in."""
    refusal = cache_name(file, precision, "refused")
    if precision not in PRECISIONS or (precision == "float32" and has_gpu()) or read_cached(refusal):
        return None
    if not can_cache():
        return None
    try:
        with progress.steps("Converting the model, so that it starts quickly from now on", 1):
            converted = convert_network(network, table, precision)
    except NotConvertibleError as error:
        write_cached(refusal, str(error.__cause__).encode())
        return None
    converted.to_cache(file)
    return converted
