"""Controller families: each maps a batch of observations to a batch of actions."""
