"""Training AdaptiveNKC: the only part of it that needs torch."""
