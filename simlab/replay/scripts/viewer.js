// The 3D view of one episode, with the baseline as a ghost.

const ROLES = ["body", "object", "goal", "reference", "force", "fixture"];
const VEIL_OPACITY = 0.38;

const isSolid = ({ role }) => ["body", "object", "fixture"].includes(role);
const isArrow = ({ role, kind }) => role === "force" && kind === "lines";
const isBubble = ({ role, kind }) => role === "goal" && kind === "spheres";
const isVeil = (shape) => !isSolid(shape) && !isArrow(shape) && !isBubble(shape);

function readColours() {
  const style = getComputedStyle(document.documentElement);
  return new Map(
    [...ROLES, "ghost", "grid", "shadow"].map((name) => [name, style.getPropertyValue(`--${name}`).trim()]),
  );
}

/** The canvas's context, cleared and measured in CSS pixels. */
function freshPen(canvas, width, height) {
  const density = Math.min(devicePixelRatio, 2);
  const pixels = [width, height].map((length) => Math.ceil(length * density));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d");
  pen.resetTransform();
  pen.clearRect(0, 0, ...pixels);
  pen.scale(density, density);
  pen.lineCap = pen.lineJoin = "round";
  return pen;
}

class Viewer {
  constructor() {
    this.canvas = byId("view");
    this.layer = element("canvas");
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
  }

  /** Takes an episode's scene tracks. The camera frames both, so it holds still when the ghost is switched. */
  load({ result, baseline }, withGhost) {
    this.scene = result;
    this.ghost = withGhost && baseline?.names.length ? baseline : null;
    byId("stage").hidden = shapesAt(result, 0).length === 0;
    if (byId("stage").hidden) return;
    this.framing = framing(baseline ? [result, baseline] : [result]);
    this.grid = gridUnder(this.framing);
    this.describe();
  }

  describe() {
    const entry = (colour, name) => element("li", { style: `--colour: var(--${colour})` }, name);
    const roles = ROLES.filter((role) => this.scene.names.some((name) => name.startsWith(`${role}/`)));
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
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    const view = this.camera.view(this.framing, width, height);
    const ghosts = this.ghost ? shapesAt(this.ghost, time).map((shape) => ({ ...shape, role: "ghost" })) : [];
    const shapes = [...shapesAt(this.scene, time), ...ghosts].filter(view.sees);
    const pen = freshPen(this.canvas, width, height);

    paintGrid(pen, view, this.grid, this.colours.get("grid"));
    this.paintSolids(pen, view, shapes);
    if (shapes.some(isVeil)) this.paintVeils(pen, freshPen(this.layer, width, height), view, shapes);
    for (const shape of shapes.filter(isBubble)) paintBubble(pen, view, shape, this.colourOf(shape));
    for (const shape of shapes.filter(isArrow)) paintArrow(pen, view, shape, this.colourOf(shape));
    paintAxes(pen, view);
  }

  paintSolids(pen, view, shapes) {
    const casters = shapes.filter((shape) => shape.role !== "fixture" && (isSolid(shape) || isBubble(shape)));
    const shadow = this.colours.get("shadow");
    paintShadows(pen, view, casters, this.grid.height, shadow);
    for (const shape of backToFront(shapes.filter(isSolid), view.eye)) {
      paintSolid(pen, view, shape, this.colourOf(shape));
      if (shape.role === "fixture" && shape.kind === "boxes") paintShadowsOnBox(pen, view, shape, casters, shadow);
    }
  }

  /** Translucent shapes share one layer, so that overlaps do not darken. What moves is cut out of it, to stay clear. */
  paintVeils(pen, layerPen, view, shapes) {
    const paint = (shape) => paintSolid(layerPen, view, shape, this.colourOf(shape));
    backToFront(shapes.filter(isVeil), view.eye).forEach(paint);
    layerPen.globalCompositeOperation = "destination-out";
    shapes.filter((shape) => isSolid(shape) && shape.role !== "fixture").forEach(paint);
    layerPen.globalCompositeOperation = "source-over";

    pen.save();
    pen.resetTransform();
    pen.globalAlpha = VEIL_OPACITY;
    pen.drawImage(this.layer, 0, 0);
    pen.restore();
  }

  colourOf(shape) {
    return this.colours.get(shape.role) ?? this.colours.get("ghost");
  }
}
