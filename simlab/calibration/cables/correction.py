"""A small network that learns what the physics misses of a cable's shape."""

from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from simlab.arrays import Floats
from simlab.calibration.cables.setup import CableSetup
from simlab.envs.parameters import Parameter, Parameters
from simlab.tuning.network import Network

LAGS = (0.1, 0.3)
"""s: how far back it looks."""
SETTLING = 0.3
"""s: how soon a rollout forgets its measured start."""
LARGEST_INPUT, LEAST_SCALE = 5.0, 1e-3
"""In standard deviations, which are at least so large."""
STEPS, BATCH, RATE, DECAY, NOISE = 3000, 256, 2e-3, 2.0, 0.1
"""Adam's, with a weight decay and with noise on the inputs."""
SHARP = 5.0
"""The loss is the absolute error, rounded off below this part of the mean error."""
UNBOUNDED = 1e9

_thread_pools = cache(ThreadpoolController)
"""Finding them takes as long as a short prediction."""


class Correction:
    """From the simulated shape and the held markers, now and a little earlier, to each free marker's error.

    It sees no position in the room, and no measured free marker.
    """

    def __init__(self, setup: CableSetup, hidden: int) -> None:
        self.setup = setup
        sample = self.inputs(np.zeros((1, 1, 3 * len(setup.free))), np.zeros((1, 1, 3 * len(setup.held))))
        self._widths = widths = [sample.shape[2], hidden, hidden, 3 * len(setup.free)]
        starts = {"input_mean": np.zeros(widths[0]), "input_scale": np.ones(widths[0])}
        for layer in range(3):
            starts |= {
                f"weight{layer}": np.zeros((widths[layer + 1], widths[layer])),
                f"bias{layer}": np.zeros(widths[layer + 1]),
            }
        self.parameters = Parameters(
            *(Parameter(name, start, -UNBOUNDED, UNBOUNDED, spread=0) for name, start in starts.items() if hidden)
        )

    def inputs(self, simulated: Floats, commands: Floats) -> Floats:
        """(clips, frames, inputs), from the free and the held markers' coordinates, each (clips, frames, numbers)."""
        setup, (clips, frames, _) = self.setup, simulated.shape
        held = commands.reshape(clips, frames, -1, 3)
        inner = held[:, :, [setup.held.index(grip.inner) for grip in setup.grips]]
        middle, gaps = inner.mean(axis=2), np.linalg.norm(np.diff(held, axis=2), axis=3)
        shape = (simulated.reshape(clips, frames, -1, 3) - middle[:, :, None]).reshape(clips, frames, -1)
        directions = [setup.jaws(clamp, held)[0] for clamp in setup.clamps]
        now = np.concatenate([middle, shape, inner[:, :, -1] - inner[:, :, 0], *directions], axis=2)
        changes = [now - now[:, np.maximum(np.arange(frames) - max(round(lag / setup.period), 1), 0)] for lag in LAGS]
        fresh = np.broadcast_to(1 / (1 + np.arange(frames)[:, None] * setup.period / SETTLING) ** 2, (clips, frames, 1))
        return np.concatenate([now[..., 3:], *changes, gaps, fresh], axis=2)

    def __call__(self, weights: Floats, simulated: Floats, commands: Floats) -> Floats:
        """What to add to the simulated coordinates. In double precision, so that any CPU gives the same."""
        if not weights.size or not (own := self.parameters.layout.split(weights))["weight2"].any():
            return np.zeros_like(simulated)
        network = Network(self._widths, "relu", np.random.default_rng(0))
        network.weights = [own[f"weight{layer}"] for layer in range(3)]
        network.biases = [own[f"bias{layer}"][:, None] for layer in range(3)]
        inputs = _standard(self.inputs(simulated, commands), own["input_mean"], own["input_scale"])
        with _thread_pools().limit(limits=1, user_api="blas"):  # on matrices this small, more threads only spin
            return np.array([network(clip.T).T for clip in inputs])

    def learn(self, inputs: Floats, errors: Floats, progress: Callable[[float], None]) -> Floats:
        """The weights that give `errors`, (samples, outputs), from (samples, inputs). A NaN error does not count."""
        mean, scale = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), LEAST_SCALE)
        size, rng = max(float(np.nanmean(np.abs(errors))), 1e-9), np.random.default_rng(0)
        samples, known = _standard(inputs, mean, scale).astype(np.float32), np.isfinite(errors).astype(np.float32)
        wanted, network = np.nan_to_num(errors / size).astype(np.float32), Network(self._widths, "relu", rng, 0.1)
        noise = NOISE * rng.standard_normal((32 * BATCH, len(mean)), np.float32)
        steps = min(STEPS, 100 + 40 * len(samples) // BATCH)
        for step in range(1, steps + 1):
            rows, shift = rng.integers(len(samples), size=BATCH), rng.integers(31 * BATCH)
            signals = network.forward((samples[rows] + noise[shift : shift + BATCH]).T)
            network.backward(signals, np.clip(SHARP * (signals[-1] - wanted[rows].T), -1, 1) * known[rows].T / BATCH)
            network.descend(rate := RATE * (1 - step / steps), step)
            network.state[0] *= 1 - rate * DECAY
            if step % 100 == 0:
                progress(step / steps)
        parts = {"input_mean": mean, "input_scale": scale}
        for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
            parts |= {f"weight{layer}": weight, f"bias{layer}": bias[:, 0]}
        return self.scaled(self.parameters.layout.join(parts), size)

    def scaled(self, weights: Floats, factor: float) -> Floats:
        """The weights of a correction so many times as large."""
        own = self.parameters.layout.split(weights)
        return self.parameters.layout.join(own | {name: factor * own[name] for name in ("weight2", "bias2")})


def _standard(inputs: Floats, mean: Floats, scale: Floats) -> Floats:
    return np.clip((inputs - mean) / np.maximum(scale, LEAST_SCALE), -LARGEST_INPUT, LARGEST_INPUT)
