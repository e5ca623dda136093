"""From image files to the features that heads read: backbones, decoding, extraction and the cache."""
