"""A human hand: its fit to recorded landmarks, and its model."""
