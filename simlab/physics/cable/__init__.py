"""A clamped cable of capsules and ball joints, on our own kernel and on MuJoCo."""

from simlab.physics.cable.model import Material
from simlab.physics.engine import Engine


def make_cable_engine(
    engine: str,
    material: Material,
    points: int,
    timestep: float,
    size: int,
    threads: int,
    stop_at_contact: bool = True,
    device: str = "cpu",
) -> Engine:
    """Loads only the engine that is asked for: "warp" or "mujoco"."""
    if engine == "warp":
        from simlab.physics.cable.warp_engine import WarpCable

        return WarpCable(material, points, timestep, size, threads, device)

    from simlab.physics.cable.mujoco_model import cable_model
    from simlab.physics.mujoco_engine import MujocoEngine

    return MujocoEngine(cable_model(material, points, timestep, stop_at_contact), size, threads)
