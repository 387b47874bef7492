// The renderer's programs. Places are relative to what the camera looks at.

const SHADER_HEAD = `#version 300 es
precision highp float;
uniform mat3 view; // from the world to right, up and back
uniform mat3 sun;  // from the world to the cube that the shadow map covers
uniform vec3 eye;
`;

const vertexShader = (projection) => `
layout(location = 0) in vec3 corner;
layout(location = 1) in vec3 outward;
uniform vec3 centre;
uniform mat3 axes;
uniform float stretch;
uniform vec4 lens; // the focal lengths across and up, then the nearest and the farthest depth
uniform float setback;
out vec3 place, normal;
void main() {
  place = centre + axes * corner + (stretch > 0.0 ? sign(corner.z) * stretch * normalize(axes[2]) : vec3(0));
  mat3 scaled = axes / (length(axes[0]) + length(axes[1]) + length(axes[2]));
  normal = mat3(cross(scaled[1], scaled[2]), cross(scaled[2], scaled[0]), cross(scaled[0], scaled[1])) * outward;
  ${projection}
}`;

const PERSPECTIVE = `
  vec3 seen = view * (place - eye);
  float depth = -seen.z, near = lens.z, far = lens.w;
  float z = ((far + near) * depth - 2.0 * far * near / (1.0 + setback)) / (far - near);
  gl_Position = vec4(seen.x * lens.x, seen.y * lens.y + 0.08 * depth, z, depth);`;

const LIGHTING = `
uniform highp sampler2DShadow shadows;
uniform vec4 shade;
uniform float shadowCell;
in vec3 place, normal;
out vec4 pixel;

float darkness(vec3 outward) {
  vec3 mapped = 0.5 + 0.5 * (sun * (place + 2.5 * shadowCell * outward));
  if (any(lessThan(mapped.xy, vec2(0))) || any(greaterThan(mapped.xy, vec2(1)))) return 0.0;
  vec3 step = vec3(1, -1, 0) / float(textureSize(shadows, 0).x);
  mapped.z = min(mapped.z - step.x, 1.0);
  float lit = texture(shadows, mapped + step.xxz) + texture(shadows, mapped + step.xyz)
    + texture(shadows, mapped + step.yxz) + texture(shadows, mapped + step.yyz);
  return 1.0 - lit / 4.0;
}`;

const SURFACE = `${LIGHTING}
uniform vec3 colour, light, toSun;
uniform bool glass;
void main() {
  vec3 back = normalize(eye - place), n = normalize(normal);
  n = dot(n, back) < -0.2 ? -n : n;
  float facing = max(dot(n, back), 0.0), lit = 0.5 + 0.5 * dot(n, light), rim = 1.0 - min(facing, 1.0);
  float gloss = pow(max(dot(n, normalize(light + back)), 0.0), 28.0);
  vec3 seen = min(colour * (0.44 + 0.54 * lit * lit + 0.12 * facing + 0.08 * n.z), 1.0);
  seen = mix(seen, vec3(1), 0.3 * gloss + 0.16 * rim * rim * rim);
  if (glass) pixel = vec4(seen, 1) * (0.26 + 0.55 * rim * rim);
  else pixel = vec4(mix(seen, shade.rgb, 2.0 * shade.a * darkness(n) * max(dot(n, toSun), 0.0)), 1);
}`;

const GROUND = `${LIGHTING}
uniform vec3 colour;
uniform vec4 grid; // one of its crossings, its spacing and its radius
void main() {
  vec2 cells = (place.xy - grid.xy) / grid.z;
  vec2 lines = max(1.0 - abs(cells - round(cells)) / fwidth(cells), 0.0);
  float nearness = max(1.0 - dot(place.xy, place.xy) / (grid.w * grid.w), 0.0);
  vec4 drawn = vec4(colour, 1) * nearness * nearness * (0.05 + 0.42 * max(lines.x, lines.y));
  pixel = mix(drawn, vec4(shade.rgb, 1), 1.4 * shade.a * darkness(vec3(0, 0, 1)) * min(4.0 * nearness, 1.0));
}`;

const SHADERS = {
  shadow: [vertexShader("gl_Position = vec4(sun * place, 1);"), "void main() {}"],
  surface: [vertexShader(PERSPECTIVE), SURFACE],
  ground: [vertexShader(PERSPECTIVE), GROUND],
};
