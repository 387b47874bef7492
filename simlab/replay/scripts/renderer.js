// Draws shapes with WebGL 2: their shadow map, the ground, what is solid, and then each kind of glass.

const GLASS_ROLES = ["goal", "reference", "ghost"];
const SHADOW_CELLS = 1024;
const TO_SUN = unit([-0.22, -0.12, 1]);
const SETBACK = 6e-4; // of its depth, so that a ghost which is followed exactly stays hidden

/** Rows of a matrix, in the order of columns that WebGL takes. */
const byColumns = (rows) => [0, 1, 2].flatMap((column) => rows.map((row) => row[column]));

class Program {
  constructor(gl, [vertex, fragment]) {
    this.gl = gl;
    this.program = gl.createProgram();
    for (const [kind, source] of [
      [gl.VERTEX_SHADER, vertex],
      [gl.FRAGMENT_SHADER, fragment],
    ]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, SHADER_HEAD + source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    this.places = new Map();
  }

  use(uniforms) {
    this.gl.useProgram(this.program);
    this.set(uniforms);
  }

  /** Each is a number, a vector or a 3 × 3 matrix. */
  set(uniforms) {
    for (const [name, value] of Object.entries(uniforms)) {
      if (!this.places.has(name)) this.places.set(name, this.gl.getUniformLocation(this.program, name));
      const [place, numbers] = [this.places.get(name), [value].flat()];
      if (numbers.length === 9) this.gl.uniformMatrix3fv(place, false, numbers);
      else this.gl[`uniform${numbers.length}fv`](place, numbers);
    }
  }
}

class Renderer {
  /** `meshes` is a list of [name, triangles]. */
  constructor(gl, meshes) {
    this.gl = gl;
    this.programs = Object.fromEntries(
      Object.entries(SHADERS).map(([name, sources]) => [name, new Program(gl, sources)]),
    );
    this.meshes = new Map(meshes.map(([name, numbers]) => [name, this.upload(numbers)]));
    this.shadowMap = this.newShadowMap();
    gl.depthFunc(gl.LEQUAL);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  upload(numbers) {
    const { gl } = this;
    const layout = gl.createVertexArray();
    gl.bindVertexArray(layout);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(numbers), gl.STATIC_DRAW);
    for (const attribute of [0, 1]) {
      gl.enableVertexAttribArray(attribute);
      gl.vertexAttribPointer(attribute, 3, gl.FLOAT, false, 24, 12 * attribute);
    }
    return { layout, corners: numbers.length / 6 };
  }

  newShadowMap() {
    const { gl } = this;
    const [texture, frame] = [gl.createTexture(), gl.createFramebuffer()];
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT16, SHADOW_CELLS, SHADOW_CELLS);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, texture, 0);
    gl.drawBuffers([gl.NONE]);
    return frame;
  }

  /** `view` comes from `Camera`, `grid` from `gridUnder`, and `colours` has each role's as four numbers. */
  draw(shapes, view, grid, colours) {
    const { gl, programs } = this;
    const [across, along] = axesAlong(TO_SUN);
    const sun = byColumns([across, along, times(TO_SUN, -0.5)].map((axis) => times(axis, 1 / grid.radius)));
    const solids = shapes.filter((shape) => !GLASS_ROLES.includes(shape.role));
    const drawAll = (program, some) => some.forEach((shape) => this.drawShape(program, shape, view.centre, colours));
    const lighting = {
      ...view.uniforms,
      sun,
      toSun: TO_SUN,
      shade: colours.get("shadow"),
      shadowCell: (2 * grid.radius) / SHADOW_CELLS,
    };

    this.begin(this.shadowMap, SHADOW_CELLS, SHADOW_CELLS);
    programs.shadow.use({ sun });
    drawAll(
      programs.shadow,
      solids.filter((shape) => shape.role !== "force"),
    );

    this.begin(null, gl.drawingBufferWidth, gl.drawingBufferHeight);
    gl.depthMask(false); // the ground hides nothing
    programs.ground.use({
      ...lighting,
      grid: [...view.centre.slice(0, 2).map((x) => -x % grid.cell), grid.cell, grid.radius],
    });
    const axes = [times(AXES[0], grid.radius), times(AXES[1], grid.radius), [0, 0, 0]];
    drawAll(programs.ground, [
      { role: "grid", mesh: "top", centre: [view.centre[0], view.centre[1], grid.height], axes },
    ]);
    gl.depthMask(true);
    programs.surface.use({ ...lighting, glass: 0, setback: 0 });
    drawAll(programs.surface, solids);

    gl.enable(gl.BLEND);
    programs.surface.set({ glass: 1, setback: SETBACK });
    for (const role of GLASS_ROLES) {
      // Depths come first, so that only the nearest surface is tinted, and overlaps do not darken.
      for (const tints of [false, true]) {
        gl.colorMask(tints, tints, tints, tints);
        drawAll(
          programs.surface,
          shapes.filter((shape) => shape.role === role),
        );
      }
    }
  }

  begin(frame, width, height) {
    const { gl } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    gl.viewport(0, 0, width, height);
    gl.enable(gl.DEPTH_TEST);
    gl.disable(gl.BLEND);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  }

  drawShape(program, { role, mesh, centre, axes, stretch = 0, colour }, origin, colours) {
    const tint = colour ?? colours.get(role) ?? colours.get("ghost");
    const { layout, corners } = this.meshes.get(mesh);
    program.set({ centre: minus(centre, origin), axes: axes.flat(), stretch, colour: tint.slice(0, 3) });
    this.gl.bindVertexArray(layout);
    this.gl.drawArrays(this.gl.TRIANGLES, 0, corners);
  }
}
