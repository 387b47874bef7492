"""Turns a MuJoCo model into the tables that the kernel reads."""
