"""Where labelled images come from: folders, manifests, feature files, benchmarks, TFDS and `shapes`."""
