"""Skill packs: a problem, its frozen parameters and their evidence, under a SHA-256 manifest."""
