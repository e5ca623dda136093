"""A model as LiteRT graphs: each backbone, in the conversion that the fit ran, and a head in float32.

`predict` and `sort` run them from the cache, and an export splices them into one file. Only `converting` needs
TensorFlow.
"""
