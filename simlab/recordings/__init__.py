"""Readers of joint logs and hand motion."""
