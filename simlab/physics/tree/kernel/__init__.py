"""The Warp code, which is compiled once for all models. `advance.py` is its top, and `simlab.physics.simd` its bottom.

As in MuJoCo, `m` is the model and `d` the data that a step works on.
"""
