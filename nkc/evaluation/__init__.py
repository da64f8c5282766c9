"""Judging and comparing models."""
