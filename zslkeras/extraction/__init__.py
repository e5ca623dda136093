"""Running an encoder over many files: runtimes, batches and the cache."""
