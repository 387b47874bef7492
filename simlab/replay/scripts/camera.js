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
    const eye = plus(centre, times(back, distance));
    const focalLength = (0.41 * this.zoom * Math.min(width, height) * distance) / radius;
    const depth = (point) => dot(minus(eye, point), back);

    /** A point in pixels, with the pixels that a metre spans there. */
    function project(point) {
      const offset = minus(point, eye);
      const scale = focalLength / depth(point);
      return { x: width / 2 + scale * dot(offset, right), y: 0.46 * height - scale * dot(offset, up), scale };
    }
    const inRange = (point) => depth(point) > 0.05 * distance && norm(minus(point, eye)) < 100 * distance;
    const sees = (shape) => shape.points.every(inRange);
    return { eye, right, up, height, project, sees, light: unit(plus(plus(back, times(right, -0.55)), [0, 0, 1.2])) };
  }
}
