"""The commands for a user's own table: fit, predict and report."""
