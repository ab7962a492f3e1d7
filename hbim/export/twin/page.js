// Draws the model that page.py packed into the page. The user's text only ever becomes text nodes.
const $ = (selector) => document.querySelector(selector);
const make = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const swatch = (colour) => make("i", { style: `background: rgb(${colour})` });
const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const packed = Uint8Array.from(atob($("#data").textContent), (letter) => letter.charCodeAt(0));
const bytes = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
let read = 0;
const take = (length) => bytes.slice(read, (read += length));
const model = JSON.parse(new TextDecoder().decode(take(new Uint32Array(take(4))[0])));
const { elements, box: [low, high] } = model;

const FOCAL = 2.6;
const PALETTE_WIDTH = 1024;
const VERTEX = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 place;
layout(location = 2) in float element;
uniform mat3 axes;
uniform vec3 eye;
uniform vec4 lens;
uniform vec2 depths;
uniform sampler2D palette;
out vec3 seen;
centroid out vec2 uv;
out float height;
flat out vec3 tint;
flat out int number;
void main() {
  number = int(element);
  vec4 own = texelFetch(palette, ivec2(number % ${PALETTE_WIDTH}, number / ${PALETTE_WIDTH}), 0);
  seen = (position - eye) * axes;
  uv = place, height = position.z, tint = own.rgb;
  float depth = (-seen.z * (depths.x + depths.y) - 2.0 * depths.x * depths.y) / (depths.y - depths.x);
  gl_Position = own.a == 0.0 ? vec4(0, 0, 2, 1) : vec4(seen.xy * lens.xy + seen.z * lens.zw, depth, -seen.z);
}`;
const FRAGMENT = `#version 300 es
precision highp float;
precision highp int;
uniform sampler2D atlas;
uniform float cut;
uniform int chosen;
uniform bool textured, picking;
in vec3 seen;
centroid in vec2 uv;
in float height;
flat in vec3 tint;
flat in int number;
out vec4 colour;
void main() {
  float light = dot(normalize(cross(dFdx(seen), dFdy(seen))), vec3(-0.42, 0.57, 0.71));
  vec3 paint = textured ? texture(atlas, uv).rgb * (0.9 + 0.14 * light) : tint * (0.68 + 0.36 * light);
  if (height > cut) discard;
  if (!gl_FrontFacing) paint = 0.3 * tint; // The inside of a solid, seen through the cut.
  if (number == chosen) paint = mix(paint, vec3(0.1, 0.55, 1), 0.55);
  colour = vec4(picking ? vec3((ivec3(number + 1) >> ivec3(0, 8, 16)) & 255) / 255.0 : paint, 1);
}`;

const canvas = $("canvas");
const gl = canvas.getContext("webgl2");
const program = gl.createProgram();
for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
  const shader = gl.createShader(kind);
  gl.shaderSource(shader, source);
  gl.compileShader(shader);
  gl.attachShader(program, shader);
}
gl.linkProgram(program);
gl.useProgram(program);
gl.enable(gl.DEPTH_TEST);
const uniform = (kind, name, ...values) => gl[`uniform${kind}`](gl.getUniformLocation(program, name), ...values);

function newTexture(filter) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
  for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
  return texture;
}

const parts = [];
for (const lengths of model.parts) {
  const [vertices, steps, jpeg] = lengths.map(take);
  const corners = new Int32Array(steps);
  for (let i = 1; i < corners.length; i++) corners[i] += corners[i - 1];
  const part = { array: gl.createVertexArray(), count: corners.length, vertices: new Float32Array(vertices) };
  gl.bindVertexArray(part.array);
  for (const [target, data] of [[gl.ARRAY_BUFFER, vertices], [gl.ELEMENT_ARRAY_BUFFER, corners]]) {
    gl.bindBuffer(target, gl.createBuffer());
    gl.bufferData(target, data, gl.STATIC_DRAW);
  }
  [[3, 0], [2, 12], [1, 20]].forEach(([size, offset], location) => {
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, 24, offset);
  });
  if (jpeg.byteLength) {
    const picture = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
    part.atlas = newTexture(gl.LINEAR);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, gl.RGB, gl.UNSIGNED_BYTE, picture);
  }
  parts.push(part);
}
const palette = newTexture(gl.NEAREST);
uniform("1i", "atlas", 1);

const camera = { bearing: 0.6, dip: 0.55 };
const hidden = new Set();
const size = Math.hypot(...plus(high, low, -1));
let chosen = -1;

function frame(least, most) {
  camera.target = plus(least, plus(most, least, -1), 0.5);
  const narrow = Math.max(1, canvas.clientHeight / canvas.clientWidth);
  camera.distance = Math.max(0.45 * FOCAL * narrow * Math.hypot(...plus(most, least, -1)), 4);
}

function axes() {
  const [sine, cosine, rise, run] = [camera.bearing, camera.dip].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
  return [[cosine, -sine, 0], [sine * rise, cosine * rise, run], [-sine * run, -cosine * run, rise]];
}

const cutHeight = () => low[2] + $("#cut").value * (high[2] - low[2]) + 0.002;

// With a pixel, the elements' numbers are drawn into that one pixel alone.
function draw(pixel) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const [wide, tall] = pixel ? [1, 1] : [width, height].map((side) => Math.round(side * Math.min(devicePixelRatio, 2)));
  if (!pixel && (canvas.width !== wide || canvas.height !== tall)) Object.assign(canvas, { width: wide, height: tall });
  gl.viewport(0, 0, wide, tall);
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
  const lens = [FOCAL * height, FOCAL * height];
  uniform("4fv", "lens", pixel ? [...lens, 2 * pixel[0] - width, height - 2 * pixel[1]] : [lens[0] / width, FOCAL, 0, 0]);
  uniform("Matrix3fv", "axes", false, axes().flat());
  uniform("3fv", "eye", plus(camera.target, axes()[2], camera.distance));
  uniform("2f", "depths", camera.distance / 50, camera.distance + 2 * size);
  uniform("1f", "cut", cutHeight());
  uniform("1i", "chosen", chosen);
  uniform("1i", "picking", Boolean(pixel));
  gl.activeTexture(gl.TEXTURE1);
  for (const part of parts) {
    uniform("1i", "textured", Boolean(part.atlas) && $("#colouring").value === "plain");
    gl.bindTexture(gl.TEXTURE_2D, part.atlas ?? palette);
    gl.bindVertexArray(part.array);
    gl.drawElements(gl.TRIANGLES, part.count, gl.UNSIGNED_INT, 0);
  }
}

let waiting = 0;
function redraw() {
  cancelAnimationFrame(waiting);
  waiting = requestAnimationFrame(() => draw());
}

function recolour() {
  const colouring = $("#colouring").value, rows = Math.ceil(elements.length / PALETTE_WIDTH);
  const colours = new Uint8Array(4 * PALETTE_WIDTH * rows);
  elements.forEach((each, number) => {
    const colour = each[colouring] ?? model.bands[each.record.loa ?? "Not measured"];
    colours.set([...colour, hidden.has(each.kind) ? 0 : 255], 4 * number);
  });
  gl.activeTexture(gl.TEXTURE0);
  gl.bindTexture(gl.TEXTURE_2D, palette);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, PALETTE_WIDTH, rows, 0, gl.RGBA, gl.UNSIGNED_BYTE, colours);
  $("#bands").hidden = colouring !== "band";
  $("#height").value = $("#cut").value < 1 ? ((cutHeight() + model.heights[0]) / model.heights[1]).toFixed(2) : "";
  redraw();
}

const onePixel = gl.createFramebuffer();
gl.bindFramebuffer(gl.FRAMEBUFFER, onePixel);
for (const [format, use] of [[gl.RGBA8, gl.COLOR_ATTACHMENT0], [gl.DEPTH_COMPONENT24, gl.DEPTH_ATTACHMENT]]) {
  const store = gl.createRenderbuffer();
  gl.bindRenderbuffer(gl.RENDERBUFFER, store);
  gl.renderbufferStorage(gl.RENDERBUFFER, format, 1, 1);
  gl.framebufferRenderbuffer(gl.FRAMEBUFFER, use, gl.RENDERBUFFER, store);
}
gl.bindFramebuffer(gl.FRAMEBUFFER, null);

function elementAt(x, y) {
  const found = new Uint8Array(4);
  gl.bindFramebuffer(gl.FRAMEBUFFER, onePixel);
  draw([x, y]);
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, found);
  gl.bindFramebuffer(gl.FRAMEBUFFER, null);
  return found[0] + (found[1] << 8) + (found[2] << 16) - 1;
}

const TITLES = { global_id: "GlobalId", ifc_entity: "IFC entity", loa: "Level of accuracy", coverage: "Seen" };
const UNITS = { m: " m", m2: " m²", m3: " m³", deg: "°", percent: "%" };
const UNLISTED = new Set(["name", "class_id", "concept", "colour", "rms_m"]);

function rowOf([key, value]) {
  const [, words, unit] = key.startsWith("attribute ") ? [key, key.slice(10)] : key.match(/^(.*?)(?:_(m[23]?|deg|percent))?$/);
  let title = TITLES[key] ?? words.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());
  if (key === "p95_m") [title, value] = ["95% of points within", `${Math.round(value * 1000)} mm`];
  else if (key === "tolerance_m") value = `${Number((value * 1000).toFixed(1))} mm`;
  else if (key === "coverage" || key === "confidence") value = `${Math.round(value * 100)}%`;
  else if (key === "assumed") value = value.replaceAll(/_m[23]?\b/g, "");
  else if (typeof value === "boolean") value = value ? "yes" : "no";
  else if (unit && typeof value === "number") value = `${Number(value.toFixed(2))}${UNITS[unit]}`;
  return make("tr", {}, make("th", {}, title), make("td", {}, String(value)));
}

function choose(number) {
  const record = elements[(chosen = number)]?.record;
  $("#about").hidden = !record;
  if (record) {
    $("#about h2").textContent = record.name ?? "";
    $("#about table").replaceChildren(...Object.entries(record).filter(([key]) => !UNLISTED.has(key)).map(rowOf));
  }
  redraw();
}

function find(text) {
  const named = ({ record }) => record.global_id === text || record.name?.toLowerCase() === text.toLowerCase();
  const number = elements.findIndex(named), least = [...high], most = [...low];
  if (number < 0) return;
  for (const { vertices } of parts) {
    for (let i = 0; i < vertices.length; i += 6) {
      for (let axis = 0; vertices[i + 5] === number && axis < 3; axis++) {
        least[axis] = Math.min(least[axis], vertices[i + axis]);
        most[axis] = Math.max(most[axis], vertices[i + axis]);
      }
    }
  }
  frame(least, most);
  camera.distance *= 2;
  choose(number);
}

function move({ turn = [0, 0], slide = [0, 0], zoom = 1 }) {
  const [right, up] = axes(), pixel = (2 * camera.distance) / FOCAL / canvas.clientHeight;
  camera.target = plus(plus(camera.target, right, -slide[0] * pixel), up, slide[1] * pixel);
  camera.bearing += turn[0] / 200;
  camera.dip = clamp(camera.dip + turn[1] / 200, -1.5, Math.PI / 2);
  camera.distance = clamp(camera.distance * zoom, 0.2, 10 * size);
  redraw();
}

const pointers = new Map();
let dragged = 0;
canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  dragged = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, [event.x, event.y]);
};
canvas.onpointermove = (event) => {
  const was = pointers.get(event.pointerId), now = [event.x, event.y];
  if (!was) return;
  pointers.set(event.pointerId, now);
  const step = plus(now, was, -1), other = [...pointers.values()].find((each) => each !== now);
  dragged += Math.hypot(...step);
  const apart = (from) => Math.hypot(...plus(from, other, -1)) + 1;
  if (other) move({ slide: plus([0, 0], step, 0.5), zoom: apart(was) / apart(now) });
  else move(event.buttons > 1 || event.shiftKey ? { slide: step } : { turn: step });
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  const wasPressedHere = pointers.delete(event.pointerId); // Selecting a record's text may end over the model.
  if (wasPressedHere && dragged < 5 && event.button === 0) choose(elementAt(event.x, event.y));
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onwheel = (event) => {
  event.preventDefault();
  const zoom = Math.exp(clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 600);
  // Towards what is under the pointer.
  move({ slide: [event.x - canvas.clientWidth / 2, event.y - canvas.clientHeight / 2].map((off) => off * (zoom - 1)), zoom });
};
canvas.onkeydown = ({ key }) => move({
  turn: { ArrowLeft: [20, 0], ArrowRight: [-20, 0], ArrowUp: [0, 20], ArrowDown: [0, -20] }[key],
  zoom: { "+": 0.85, "=": 0.85, "-": 1.18 }[key],
});

for (const [kind, tint] of new Map(elements.map((each) => [each.kind, each.tint]))) {
  const onchange = ({ target }) => (hidden[target.checked ? "delete" : "add"](kind), recolour());
  $("#classes").append(make("label", {}, make("input", { type: "checkbox", checked: true, onchange }), swatch(tint), kind));
}
for (const [band, colour] of Object.entries(model.bands)) $("#bands").append(make("div", {}, swatch(colour), band));
for (const { record } of elements) $("#names").append(make("option", { value: record.name }));
if (elements.every(({ record }) => !record.colour)) $("#colouring option").remove();
$("#controls details").open = innerWidth > 700;
$("#colouring").onchange = $("#cut").oninput = recolour;
$("#find").oninput = ({ target }) => find(target.value.trim());
$("#close").onclick = () => choose(-1);
onresize = redraw;
onhashchange = () => find(decodeURIComponent(location.hash.slice(1)));
frame(low, high);
recolour();
$("#status").remove();
onhashchange();
