"""Policies in and out: packing one that was trained elsewhere, and writing a skill for another runtime."""
