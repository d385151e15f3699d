"""The model families: each is one module, and one line in `hedgerow.registries`."""
