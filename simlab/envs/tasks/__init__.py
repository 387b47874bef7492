"""The built-in tasks, each beside its config, and what the tracking tasks share."""
