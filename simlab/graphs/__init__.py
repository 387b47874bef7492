"""Policies as ONNX graphs: recorded from a controller's NumPy, or taken from elsewhere and run within limits."""

from importlib.util import find_spec

from simlab.errors import BadInput

if not (find_spec("onnx") and find_spec("onnxruntime")):
    raise BadInput('an ONNX graph needs the extra "onnx"; in a clone of simlab, run: pip install ".[onnx]"')
