// Points and model are drawn into layers of their own, each with a colour and a record of what is under each pixel:
// its position and identity (element << 12 | kind). The last pass shades and joins the layers, and clicks read them.

export const MODES = ["colour", "class", "confidence", "deviation"];
export const RAMP = [
  [49, 105, 190],
  [64, 185, 170],
  [235, 220, 110],
  [240, 130, 55],
  [200, 40, 60],
];
export const TABLE_WIDTH = 1024;
export const [SHOWN, LIT, PICKED] = [1, 2, 4];

const HEAD = `#version 300 es
precision highp float;
precision highp int;
precision highp usampler2D;
uniform mat4 projection;
uniform vec3 eye, forward;
uniform vec4 planes[8];
uniform sampler2D kindTable, elementTable;
uniform float planeCount, mode, hasLit, focal;
const vec3 AMBER = vec3(1., .72, .2), CYAN = vec3(.3, .85, 1.);

vec4 entry(sampler2D table, uint row) {
  return texelFetch(table, ivec2(row % ${TABLE_WIDTH}u, row / ${TABLE_WIDTH}u), 0);
}
bool has(vec4 element, int flag) { return (int(element.a * 255. + .5) & flag) != 0; }
float lightness(vec3 colour) { return dot(colour, vec3(.3, .59, .11)); }

bool isCut(vec3 point) {
  for (int n = 0; n < int(planeCount); n++) if (dot(planes[n], vec4(point, 1)) > 0.) return true;
  return false;
}

vec3 marked(vec3 colour, vec4 element) {
  if (has(element, ${PICKED})) return mix(colour, CYAN, .8);
  if (has(element, ${LIT})) return mix(colour, AMBER, .8);
  return hasLit > 0. ? vec3(.3, .32, .36) + .25 * lightness(colour) : colour;
}
`;

const LAYERS = `
layout(location = 0) out vec4 painted;
layout(location = 1) out uvec4 record;
`;

export const POINTS = [
  `${HEAD}
layout(location = 0) in vec3 position;
layout(location = 1) in vec4 colourAndConfidence;
layout(location = 2) in uint identity;
layout(location = 3) in vec2 deviationAndSelection;
uniform float leastSize, spacing, deviationScale;
flat out vec4 colour;
flat out uvec4 place;
const vec3 RAMP[5] = vec3[](${RAMP.map((stop) => `vec3(${stop}) / 255.`)});

vec3 ramp(float share) {
  float at = clamp(share, 0., .9999) * 4.;
  return mix(RAMP[int(at)], RAMP[int(at) + 1], fract(at));
}

void main() {
  vec4 kind = entry(kindTable, identity & 4095u);
  vec3 own = colourAndConfidence.rgb;
  float deviation = deviationAndSelection.x;
  if (mode == 1.) own = kind.rgb * (.72 + .55 * lightness(own));
  if (mode == 2.) own = ramp((1. - colourAndConfidence.a) / .6);
  if (mode == 3.) own = deviation < 1. ? ramp(deviation * deviationScale) : vec3(.5);
  colour = deviationAndSelection.y > 0. ? vec4(CYAN, 0) : vec4(marked(own, entry(elementTable, identity >> 12)), 1);
  place = uvec4(floatBitsToUint(position), identity);
  gl_Position = kind.a == 0. || isCut(position) ? vec4(2, 2, 2, 1) : vec4(position, 1) * projection;
  gl_PointSize = clamp(spacing * focal / gl_Position.w, leastSize, 14. * leastSize);
}`,
  `${HEAD}${LAYERS}
flat in vec4 colour;
flat in uvec4 place;

void main() {
  if (length(gl_PointCoord - .5) > .56) discard;
  painted = colour;
  record = place;
}`,
];

const MODEL_VERTEX = `${HEAD}
layout(location = 0) in vec4 positionAndElement;
uniform float onlyMarked;
out vec3 position;
flat out uint number;
flat out vec4 element;

void main() {
  position = positionAndElement.xyz;
  number = uint(positionAndElement.w);
  element = entry(elementTable, number);
  bool isDrawn = has(element, ${SHOWN}) && (onlyMarked == 0. || has(element, ${LIT | PICKED}));
  gl_Position = isDrawn ? vec4(position, 1) * projection : vec4(2, 2, 2, 1);
}`;

const MODEL_INPUTS = `
in vec3 position;
flat in uint number;
flat in vec4 element;
`;

export const MODEL = [
  MODEL_VERTEX,
  `${HEAD}${LAYERS}${MODEL_INPUTS}
void main() {
  vec3 normal = normalize(cross(dFdx(position), dFdy(position))), at = position;
  if (isCut(position)) discard;
  float light = .66 + .16 * normal.z + .2 * dot(normal, vec3(-.55, -.6, .58)) + .14 * abs(dot(normal, forward));
  // Solids are closed, so a back face is seen only through a cut. It stands in for the cut face.
  float entered = 0.;
  if (!gl_FrontFacing) for (int n = 0; n < int(planeCount); n++) {
    float outside = dot(planes[n], vec4(eye, 1));
    if (outside > 0.) entered = max(entered, outside / (outside - dot(planes[n], vec4(position, 1))));
  }
  if (entered > 0.) at = mix(eye, position, entered);
  // Alpha is the light, or 0 on a cut face.
  vec3 colour = marked(element.rgb, element);
  painted = entered > 0. ? vec4(colour * .42, 0) : vec4(colour * light, light);
  record = uvec4(floatBitsToUint(at), number << 12);
}`,
];

// Marked elements also show faintly through whatever is before them.
export const GLOW = [
  MODEL_VERTEX,
  `${HEAD}${MODEL_INPUTS}
out vec4 painted;

void main() {
  if (isCut(position) || !gl_FrontFacing) discard;
  painted = has(element, ${PICKED}) ? vec4(CYAN, .16) : vec4(AMBER, .22);
}`,
];

export const JOIN = [
  `${HEAD}
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`,
  `${HEAD}
uniform sampler2D pointColours, modelColours;
uniform usampler2D pointRecords, modelRecords;
uniform float tint, stride, spacing;
out vec4 painted;
const float FAR = 1e9;
const ivec2 AROUND[4] = ivec2[](ivec2(1, 0), ivec2(0, 1), ivec2(-1, 0), ivec2(0, -1));

uvec4 recordAt(usampler2D records, ivec2 pixel) {
  return texelFetch(records, clamp(pixel, ivec2(0), textureSize(records, 0) - 1), 0);
}
float depthOf(uvec4 record) { return record.w == 0u ? FAR : dot(uintBitsToFloat(record.xyz) - eye, forward); }

// Eye-dome lighting: points have no normals, so each is darkened by how far it lies behind its neighbours.
float shade(ivec2 pixel, float depth) {
  float behind = 0.;
  for (int n = 0; n < 4; n++)
    behind += max(0., 1. - depthOf(recordAt(pointRecords, pixel + AROUND[n] * int(1.5 * stride))) / depth);
  return .45 + .55 * exp(-behind * depth / (3. * spacing + 9. * stride * depth / focal));
}

float outline(ivec2 pixel, uvec4 own) {
  float depth = depthOf(own), edge = 0.;
  for (int n = 0; n < 2; n++) {
    uvec4 next = recordAt(modelRecords, pixel + AROUND[n] * int(stride));
    uvec4 last = recordAt(modelRecords, pixel - AROUND[n] * int(stride));
    bool isStep = depthOf(next) + depthOf(last) - 2. * depth > 12. * stride * depth / focal + .03;
    edge = max(edge, float(next.w != own.w || isStep));
  }
  return 1. - .5 * edge;
}

void main() {
  ivec2 pixel = ivec2(gl_FragCoord.xy);
  uvec4 solid = recordAt(modelRecords, pixel);
  float pointDepth = depthOf(recordAt(pointRecords, pixel)), modelDepth = depthOf(solid);
  vec4 point = texelFetch(pointColours, pixel, 0), model = texelFetch(modelColours, pixel, 0);
  vec3 colour = mix(vec3(.12, .14, .17), vec3(.24, .28, .34), gl_FragCoord.y / float(textureSize(modelColours, 0).y));
  if (pointDepth < FAR) colour = point.rgb * shade(pixel, pointDepth);
  // Points lie on both sides of a fitted surface. Within this slack they count as on it, and the two are blended.
  float slack = .12 + 3. * spacing + 4. * stride * modelDepth / focal;
  if (modelDepth < FAR && pointDepth > modelDepth - slack) {
    bool isOnIt = pointDepth < modelDepth + slack && model.a > 0.;
    if (mode > 0. && point.a > 0.) colour *= .3 + .7 * model.a; // Flat colours take the surface's light.
    colour = (isOnIt ? mix(colour, model.rgb, tint * point.a) : model.rgb) * outline(pixel, solid);
  }
  painted = vec4(colour, 1);
}`,
];
