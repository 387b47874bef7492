"""Servos, from commanded and measured positions."""
