"""The models of this package, and their trainers."""
