"""Engines that advance batches of worlds, and the models that they simulate."""
