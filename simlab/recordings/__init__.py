"""Readers of joint logs, hand motion and a cable's markers."""
