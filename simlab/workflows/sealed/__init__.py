"""Tuning for a caller who is held to a budget, and who cannot see the test until it has submitted."""
