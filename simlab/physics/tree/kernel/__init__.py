"""The Warp code, which is compiled once for all models. `advance.py` is its top, and `lanes.py` its bottom.

As in MuJoCo, `m` is the model and `d` the data that a step works on.

In Warp, `a, b = x[i], y` copies nothing: `a` reads `x[i]` whenever it is used. So a name has an assignment of its own
if it is assigned again later, or if its source changes.
"""
