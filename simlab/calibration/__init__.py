"""Problems that fit a model's parameters, so that its rollouts follow recordings."""
