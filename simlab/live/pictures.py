"""The observe and record operations."""

from typing import Any

import numpy as np

from simlab.errors import BadInput
from simlab.files import new_run_folder, write_new
from simlab.live.arguments import RecordArguments
from simlab.live.observe import Observation, Observer, ObserveRequest
from simlab.live.record import FrameRecorder
from simlab.live.simulation import Simulation


class RecordRequest(RecordArguments, ObserveRequest):
    pass


class Pictures:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._seen: tuple[Any, Observer] | None = None
        self.recorder: FrameRecorder | None = None

    def observe(self, request: ObserveRequest) -> dict[str, Any]:
        picture = self._take(request)
        reply = picture.metadata | {"png": picture.png}
        if picture.raw is not None:
            path = new_run_folder("observation").absolute() / "raw.npz"
            write_new({path: picture.raw})
            reply["raw_file"] = str(path)
        return reply

    def record(self, request: RecordRequest) -> dict[str, Any]:
        if request.action == "start":
            self._start(request)
        if self.recorder is None:
            raise BadInput('nothing has been recorded; begin with action="start"')
        if request.action == "stop":
            self.recorder.stop()
        return self.recorder.status()

    def stop_recording(self) -> None:
        if self.recorder:
            self.recorder.stop()

    def _start(self, request: RecordRequest) -> None:
        if self.recorder and self.recorder.status()["stop_reason"] is None:
            raise BadInput('a recording is running; end it with action="stop"')
        if request.raw or request.pick:
            raise BadInput("a recording holds only pictures; leave out raw and pick")
        view = ObserveRequest.check(
            request.model_dump(exclude=set(RecordArguments.model_fields), exclude_unset=True), "record"
        )
        view = self._observer().held_still(self._simulation.state, view)
        folder, time = new_run_folder("recording"), self._simulation.time
        self.recorder = FrameRecorder(
            folder, lambda: self._take(view).png, request.every_steps, request.max_frames, time
        )

    def _take(self, request: ObserveRequest) -> Observation:
        points = None
        if request.contacts:
            table = self._simulation.contact_table(refresh=True)
            points = table.points[np.isin(table.worlds, [request.world_id, -1]).all(axis=1)].mean(axis=1)
        return self._observer().observe(self._simulation.state, request, points)

    def _observer(self) -> Observer:
        model = self._simulation.model
        if self._seen is None or self._seen[0] is not model:
            self._seen = model, Observer(model)
        return self._seen[1]
