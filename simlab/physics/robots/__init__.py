"""Robots: the built-in models, users' own, their shapes, and the engines that drive them."""
