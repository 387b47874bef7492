"""Pictures of a scene, drawn on the CPU with no display and no OpenGL."""

from simlab.physics.camera.picture import render
from simlab.physics.camera.view import Camera, framing

__all__ = ["Camera", "framing", "render"]
