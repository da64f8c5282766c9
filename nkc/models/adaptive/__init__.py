"""AdaptiveNKC: this package's extension of the published model."""
