"""What our physics kernels share: a type that holds a number for several worlds, its algebra, and their launcher.

In Warp, `a, b = x[i], y` copies nothing: `a` reads `x[i]` whenever it is used. So a name has an assignment of its own
if it is assigned again later, or if its source changes.
"""
