"""Cables, from tracked markers."""
