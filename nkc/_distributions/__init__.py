"""The private kinds of `Distribution`, and their numerics."""
