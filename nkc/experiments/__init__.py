"""The experiments, their runner and their stored runs."""
