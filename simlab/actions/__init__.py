"""Verified actions: contracts, policy, approval, execution and audit. Nothing here knows of simulation."""
