"""Joining converted graphs into one, which takes a second where converting them together would take many.

It also leaves the head in float32: the converter rounds either every weight or none.
"""

from collections.abc import Mapping

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from zslkeras.support.errors import InputError

_ABSENT = -1


def spliced(backbones: Mapping[str, bytes], head: bytes) -> bytes:
    """One graph from the backbones' inputs to the head's outputs. Each backbone's names get its prefix."""
    graph = schema.SubGraphT(tensors=[], operators=[], name="main")
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[graph], buffers=[schema.BufferT()])
    inputs: dict[str, int] = {}
    made: dict[str, int] = {}
    for prefix, contents in [*backbones.items(), ("", head)]:
        taken, outputs = _append(model, schema.ModelT.InitFromPackedBuf(contents), made)
        inputs |= {prefix + name: tensor for name, tensor in taken.items() if name not in made}
        made |= {prefix + name: tensor for name, tensor in outputs.items()}
    graph.inputs, graph.outputs = list(inputs.values()), list(outputs.values())
    for name, tensor in (inputs | outputs).items():
        graph.tensors[tensor].name = name
    _drop_unused_operators(graph)
    ends = ([schema.TensorMapT(*each) for each in own.items()] for own in (inputs, outputs))
    model.signatureDefs = [schema.SignatureDefT(*ends, signatureKey="serving_default")]
    builder = flatbuffers.Builder(sum(map(len, [*backbones.values(), head])))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _append(
    model: schema.ModelT, part: schema.ModelT, made: Mapping[str, int]
) -> tuple[dict[str, int], dict[str, int]]:
    """Returns the numbers in `model` of the part's inputs and outputs. An input that was `made` is that tensor."""
    if len(part.subgraphs) > 1:
        raise InputError("This model has loops or branches, which cannot go in one LiteRT file.")
    (graph,), (own,), (signature,) = model.subgraphs, part.subgraphs, part.signatureDefs
    inputs, outputs = (
        {each.name.decode(): each.tensorIndex for each in ends}
        for ends in (signature.inputs, signature.outputs)
    )
    number = {_ABSENT: _ABSENT} | {index: len(graph.tensors) + index for index in range(len(own.tensors))}
    number |= {index: made[name] for name, index in inputs.items() if name in made}
    for tensor in own.tensors:
        tensor.buffer += len(model.buffers)
    for operator in own.operators:
        operator.opcodeIndex += len(model.operatorCodes)
        operator.inputs = [number[index] for index in operator.inputs]
        operator.outputs = [number[index] for index in operator.outputs]
    graph.tensors += own.tensors
    graph.operators += own.operators
    model.buffers += part.buffers
    model.operatorCodes += part.operatorCodes
    return (
        {name: number[index] for name, index in inputs.items()},
        {name: number[index] for name, index in outputs.items()},
    )


def _drop_unused_operators(graph: schema.SubGraphT) -> None:
    """Such as those that make a map which the head does not read."""
    needed, kept = set(graph.outputs), []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            needed.update(operator.inputs)
            kept.append(operator)
    graph.operators = kept[::-1]
