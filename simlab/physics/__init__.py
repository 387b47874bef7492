"""Engines that advance batches of worlds, and the models that they simulate."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["scene"])  # for `from simlab import scene`
