// The 3D view of one episode, with the baseline as a ghost.

const ROLES = ["body", "object", "goal", "reference", "force", "fixture", "contact"];

/** Each role's colour, from "#rrggbb" or "#rrggbbaa" in the styles to numbers from 0 to 1. */
function readColours() {
  const style = getComputedStyle(document.documentElement);
  const numbers = (text) => text.match(/\w\w/g).map((pair) => parseInt(pair, 16) / 255);
  return new Map(
    [...ROLES, "ghost", "grid", "shadow"].map((name) => [name, numbers(style.getPropertyValue(`--${name}`))]),
  );
}

class Viewer {
  /** `model` is the page's packed geoms, if it has any. */
  constructor(model) {
    this.canvas = byId("view");
    this.model = model;
    this.geoms = unpackGeoms(model);
    this.camera = new Camera();
    this.colours = readColours();
    this.time = 0;

    const redraw = () => this.draw(this.time);
    for (const follow of [followPointers, followWheel, followKeys]) follow(this.canvas, this.camera, redraw);
    new ResizeObserver(redraw).observe(this.canvas);
    byId("reset-view").addEventListener("click", () => {
      this.camera.reset();
      redraw();
    });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.colours = readColours();
      redraw();
    });
    this.canvas.addEventListener("webglcontextlost", (event) => event.preventDefault()); // which asks for it back
    this.canvas.addEventListener("webglcontextrestored", () => {
      this.renderer = this.newRenderer();
      redraw();
    });
  }

  /** Null without WebGL. The picture is kept, so that it can be printed and saved. */
  newRenderer() {
    const gl = this.canvas.getContext("webgl2", { preserveDrawingBuffer: true });
    return gl && new Renderer(gl, [...primitiveMeshes(), ...modelMeshes(this.model, this.geoms)]);
  }

  /** Takes an episode's scene tracks. The camera frames both, so it holds still when the ghost is switched. */
  load({ result, baseline }, withGhost) {
    this.scene = result;
    this.ghost = withGhost && baseline?.names.length ? baseline : null;
    const hasShapes = shapesAt(result, 0, this.geoms).length > 0;
    if (hasShapes && this.renderer === undefined) this.renderer = this.newRenderer();
    byId("no-webgl").hidden = this.renderer !== null;
    byId("stage").hidden = !hasShapes || !this.renderer;
    if (byId("stage").hidden) return;
    this.framing = framing(baseline ? [result, baseline] : [result], this.geoms);
    this.grid = gridUnder(this.framing, this.model && decode(this.model.ground)[0]);
    this.describe();
  }

  /** The legend names what has its role's colour, and not the model's own. */
  describe() {
    const entry = (colour, name) => element("li", { style: `--colour: var(--${colour})` }, name);
    const shapes = [0, this.scene.end].flatMap((time) => shapesAt(this.scene, time, this.geoms));
    const roles = ROLES.filter((role) => shapes.some((shape) => shape.role === role && !shape.colour));
    byId("roles").replaceChildren(
      ...roles.map((role) => entry(role, role)),
      ...(this.ghost ? [entry("ghost", "baseline")] : []),
    );

    const { time, recorded } = this.scene;
    const grid = `${formatNumber(this.grid.cell)} m grid at z = ${formatNumber(this.grid.height)} m`;
    byId("caption").textContent = time.length < recorded ? `${grid} · ${time.length} of ${recorded} frames` : grid;
  }

  draw(time) {
    this.time = time;
    const { canvas, framing } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height || !framing) return;
    const pixels = [width, height].map((length) => Math.ceil(length * Math.min(devicePixelRatio, 2)));
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;

    const own = shapesAt(this.scene, time, this.geoms);
    const theirs = this.ghost ? shapesAt(this.ghost, time, this.geoms).filter(({ role }) => role !== "fixture") : [];
    const centre = framing.follows ? plus(framing.centre, footing(own)) : framing.centre;
    const view = this.camera.view({ ...framing, centre }, width, height);
    const shapes = [...own, ...theirs.map((shape) => ({ ...shape, role: "ghost", colour: null }))];
    this.renderer.draw(
      shapes.flatMap((shape) => legible(shape, view.pixel)),
      view,
      this.grid,
      this.colours,
    );
    drawAxes(view);
  }
}

function drawAxes({ right, up }) {
  [...byId("axes").children].forEach(({ children: [line, label] }, index) => {
    filled(line, { x2: 20 * right[index], y2: -20 * up[index] }, []);
    filled(label, { x: 29 * right[index], y: -29 * up[index] }, []);
  });
}
