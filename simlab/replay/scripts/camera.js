// An orbiting perspective camera with z up.

const HOME = { yaw: -1.05, pitch: 0.34, zoom: 1 };

class Camera {
  constructor() {
    this.reset();
  }

  reset() {
    Object.assign(this, HOME);
  }

  orbit(yaw, pitch) {
    this.yaw += yaw;
    this.pitch = clamp(this.pitch + pitch, -1.5, 1.5);
  }

  zoomBy(factor) {
    this.zoom = clamp(this.zoom * factor, 0.2, 12);
  }

  /** The view of a framing on a canvas. Zoom changes the lens, so the eye never enters the scene. */
  view({ centre, radius, distance }, width, height) {
    const level = Math.cos(this.pitch);
    const back = [level * Math.cos(this.yaw), level * Math.sin(this.yaw), Math.sin(this.pitch)];
    const right = [-Math.sin(this.yaw), Math.cos(this.yaw), 0];
    const up = cross(back, right);
    const focalLength = (0.41 * this.zoom * Math.min(width, height) * distance) / radius;
    const uniforms = {
      view: byColumns([right, up, back]),
      eye: times(back, distance),
      lens: [(2 * focalLength) / width, (2 * focalLength) / height, 0.05 * distance, 100 * distance],
      light: unit(plus(plus(times(back, 0.8), times(right, -0.6)), times(up, 1.1))),
    };
    return { centre, right, up, pixel: distance / focalLength, uniforms };
  }
}
