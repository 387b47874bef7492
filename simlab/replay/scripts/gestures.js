// Moving a camera by mouse, touch and keyboard.

const RADIANS_PER_PIXEL = 0.008;
const CAMERA_KEYS = {
  ArrowLeft: (camera) => camera.orbit(0.12, 0),
  ArrowRight: (camera) => camera.orbit(-0.12, 0),
  ArrowUp: (camera) => camera.orbit(0, -0.12),
  ArrowDown: (camera) => camera.orbit(0, 0.12),
  "+": (camera) => camera.zoomBy(1.2),
  "=": (camera) => camera.zoomBy(1.2),
  "-": (camera) => camera.zoomBy(1 / 1.2),
  0: (camera) => camera.reset(),
};

/** One pointer orbits, and two pinch. */
function followPointers(canvas, camera, onMove) {
  const pointers = new Map();
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  });
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((pointer) => pointer !== last);
    if (other) camera.zoomBy(gap(event, other) / gap(last, other));
    else
      camera.orbit(
        RADIANS_PER_PIXEL * (last.clientX - event.clientX),
        RADIANS_PER_PIXEL * (event.clientY - last.clientY),
      );
    pointers.set(event.pointerId, event);
    onMove();
  });
  for (const ending of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(ending, (event) => pointers.delete(event.pointerId));
  }
}

function followWheel(canvas, camera, onMove) {
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
      camera.zoomBy(Math.exp(-0.0015 * pixels));
      onMove();
    },
    { passive: false },
  );
}

function followKeys(canvas, camera, onMove) {
  canvas.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(CAMERA_KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    CAMERA_KEYS[event.key](camera);
    onMove();
  });
}
