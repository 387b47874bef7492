"""What a model looks like: its geometry once, and its bodies' poses for each frame."""
