"""From pixels to features: decoding, the layers that backbones run on, and each family's weights."""
