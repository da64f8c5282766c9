"""Kernel exponential families, fitted in closed form by score matching."""
