// WebGL 2: buffers, passes, and reading back what is under the pointer.

import { camera, dot, minus } from "./camera.js";
import { $ } from "./dom.js";
import { GLOW, JOIN, MODEL, MODES, POINTS, TABLE_WIDTH } from "./shaders.js";
import { marks, site, view } from "./state.js";

const VERTEX_BYTES = 24; // As VERTEX in labels.py.
const SAMPLERS = ["kindTable", "elementTable", "pointColours", "pointRecords", "modelColours", "modelRecords"];

const canvas = $("canvas");
const gl = canvas.getContext("webgl2", {
  antialias: false,
  depth: false,
  alpha: false,
  powerPreference: "high-performance",
});
let programs, layers, model;
let scale = 1; // Device pixels to a CSS pixel.

export function start() {
  if (!gl) throw new Error("This browser gives no WebGL 2. Turn its hardware acceleration on, or use another.");
  programs = Object.fromEntries(
    Object.entries({ POINTS, MODEL, GLOW, JOIN }).map(([name, code]) => [name, compiled(code)]),
  );
  SAMPLERS.forEach((_, unit) => {
    gl.activeTexture(gl.TEXTURE0 + unit);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER])
      gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
  });
  layers = [2, 4].map((unit) => ({ unit, frame: gl.createFramebuffer(), depth: gl.createRenderbuffer() }));
  gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
}

function compiled(sources) {
  const program = gl.createProgram();
  const shaders = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((kind, n) => {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, sources[n]);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    return shader;
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    throw new Error(
      `The graphics driver refuses a shader: ${shaders.map((each) => gl.getShaderInfoLog(each)).join("")}`,
    );
  }
  const count = gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS);
  const uniforms = Array.from({ length: count }, (_, n) => gl.getActiveUniform(program, n)).map(({ name, type }) => ({
    name: name.replace("[0]", ""),
    type,
    at: gl.getUniformLocation(program, name),
  }));
  return { program, uniforms };
}

function use({ program, uniforms }, values) {
  gl.useProgram(program);
  for (const { name, type, at } of uniforms) {
    if (SAMPLERS.includes(name)) gl.uniform1i(at, SAMPLERS.indexOf(name));
    else if (type === gl.FLOAT_MAT4) gl.uniformMatrix4fv(at, false, values[name]);
    else if (type === gl.FLOAT_VEC4) gl.uniform4fv(at, values[name]);
    else if (type === gl.FLOAT_VEC3) gl.uniform3fv(at, values[name]);
    else gl.uniform1f(at, values[name]);
  }
}

/** Fill a table of the shaders with rows of [red, green, blue, flags]. Later rows are grey, and shown. */
export function setTable(name, rows) {
  const height = Math.max(Math.ceil(rows.length / TABLE_WIDTH), 4);
  const bytes = new Uint8Array(4 * TABLE_WIDTH * height).fill(201);
  bytes.set(rows.flat());
  gl.activeTexture(gl.TEXTURE0 + SAMPLERS.indexOf(name));
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, TABLE_WIDTH, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
}

function buffered(target, data) {
  const buffer = gl.createBuffer();
  gl.bindBuffer(target, buffer);
  gl.bufferData(target, data, gl.STATIC_DRAW);
  return buffer;
}

function newArray(attributes) {
  const array = gl.createVertexArray();
  gl.bindVertexArray(array);
  for (let n = 0; n < attributes; n++) gl.enableVertexAttribArray(n);
  return array;
}

export function uploadPoints(bytes) {
  const [array, buffer] = [newArray(4), buffered(gl.ARRAY_BUFFER, bytes)];
  gl.vertexAttribPointer(0, 3, gl.FLOAT, false, VERTEX_BYTES, 0);
  gl.vertexAttribPointer(1, 4, gl.UNSIGNED_BYTE, true, VERTEX_BYTES, 12);
  gl.vertexAttribIPointer(2, 1, gl.UNSIGNED_INT, VERTEX_BYTES, 16);
  gl.vertexAttribPointer(3, 2, gl.UNSIGNED_SHORT, true, VERTEX_BYTES, 20);
  const free = () => {
    gl.deleteVertexArray(array);
    gl.deleteBuffer(buffer);
  };
  return { array, count: bytes.byteLength / VERTEX_BYTES, free };
}

export function uploadModel(bytes) {
  const vertices = new Float32Array(bytes, 4, 4 * new Uint32Array(bytes, 0, 1)[0]);
  const corners = new Uint32Array(bytes, 4 + vertices.byteLength);
  model = { array: newArray(1), count: corners.length };
  buffered(gl.ARRAY_BUFFER, vertices);
  gl.vertexAttribPointer(0, 4, gl.FLOAT, false, 0, 0);
  buffered(gl.ELEMENT_ARRAY_BUFFER, corners);
}

function fitLayers() {
  scale = Math.min(devicePixelRatio, 2);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
    Math.max(Math.round(side * scale), 1),
  );
  if (layers.width === width && layers.height === height) return;
  for (const sized of [canvas, layers]) Object.assign(sized, { width, height });
  gl.viewport(0, 0, width, height);
  const formats = [
    [gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE],
    [gl.RGBA32UI, gl.RGBA_INTEGER, gl.UNSIGNED_INT],
  ];
  for (const { unit, frame, depth } of layers) {
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    formats.forEach(([stored, format, type], n) => {
      gl.activeTexture(gl.TEXTURE0 + unit + n);
      gl.texImage2D(gl.TEXTURE_2D, 0, stored, width, height, 0, format, type, null);
      gl.framebufferTexture2D(
        gl.FRAMEBUFFER,
        gl.COLOR_ATTACHMENT0 + n,
        gl.TEXTURE_2D,
        gl.getParameter(gl.TEXTURE_BINDING_2D),
        0,
      );
    });
    gl.bindRenderbuffer(gl.RENDERBUFFER, depth);
    gl.renderbufferStorage(gl.RENDERBUFFER, gl.DEPTH_COMPONENT24, width, height);
    gl.framebufferRenderbuffer(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.RENDERBUFFER, depth);
    gl.drawBuffers([gl.COLOR_ATTACHMENT0, gl.COLOR_ATTACHMENT1]);
    gl.readBuffer(gl.COLOR_ATTACHMENT1);
  }
}

function drawModel(program, values) {
  use(program, values);
  gl.bindVertexArray(model.array);
  gl.drawElements(gl.TRIANGLES, model.count, gl.UNSIGNED_INT, 0);
}

/** Draw uploaded points, which lie up to `gap` pixels or `spacing` metres apart. Resolves when the picture is there. */
export async function draw({ pieces, gap, spacing }, planes) {
  fitLayers();
  const values = {
    projection: camera.clipRows.flat(),
    eye: camera.eye,
    forward: camera.axes[2],
    focal: camera.focal * scale,
    planes: [...planes.flat(), 0, 0, 0, 0],
    planeCount: planes.length,
    mode: MODES.indexOf(view.colour),
    hasLit: marks.lit.length,
    leastSize: 1.3 * gap * scale * view.size,
    spacing: 1.7 * spacing * view.size,
    deviationScale: site.reach / (2 * site.tolerance) || 0,
    onlyMarked: 0,
    stride: Math.round(scale),
    tint: view.colour === "class" ? 0.45 : 0,
  };
  gl.enable(gl.DEPTH_TEST);
  layers.forEach(({ frame }, isModel) => {
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    gl.clearBufferuiv(gl.COLOR, 1, [0, 0, 0, 0]);
    gl.clearBufferfv(gl.DEPTH, 0, [1]);
    if (isModel) {
      if (model && view.show !== "points") drawModel(programs.MODEL, values);
      return;
    }
    use(programs.POINTS, values);
    for (const { array, count } of pieces) {
      gl.bindVertexArray(array);
      gl.drawArrays(gl.POINTS, 0, count);
    }
  });
  gl.disable(gl.DEPTH_TEST);
  gl.bindFramebuffer(gl.FRAMEBUFFER, null);
  gl.bindVertexArray(null);
  use(programs.JOIN, values);
  gl.drawArrays(gl.TRIANGLES, 0, 3);
  if (model && marks.lit.length + marks.picked.length) {
    gl.enable(gl.BLEND);
    drawModel(programs.GLOW, { ...values, onlyMarked: 1 });
    gl.disable(gl.BLEND);
  }
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  gl.flush();
  do await new Promise((resume) => setTimeout(resume, 3));
  while (gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED);
  gl.deleteSync(fence);
}

/** What the points and the model show in a row of the screen: `count` pairs, `step` apart, each of them maybe null. */
export function readRow([x, y], count, step) {
  const [left, width, forward] = [Math.floor(x * scale), Math.ceil(count * step * scale), camera.axes[2]];
  const rows = layers.map(({ frame }) => {
    const records = new Uint32Array(4 * width);
    gl.bindFramebuffer(gl.FRAMEBUFFER, frame);
    gl.readPixels(left, canvas.height - 1 - Math.floor(y * scale), width, 1, gl.RGBA_INTEGER, gl.UNSIGNED_INT, records);
    return records;
  });
  return Array.from({ length: count }, (_, n) =>
    rows.map((records) => {
      const at = 4 * Math.floor(n * step * scale);
      if (!records[at + 3]) return null;
      const position = [...new Float32Array(records.buffer, 4 * at, 3)];
      const depth = dot(minus(position, camera.eye), forward);
      return { position, depth, element: records[at + 3] >>> 12, kind: records[at + 3] & 4095 };
    }),
  );
}

/** What is within a few pixels of a place on the screen: a point if one lies on the model, or else the nearer. */
export function pick([x, y]) {
  const reach = 3;
  const offsets = Array.from({ length: 2 * reach + 1 }, (_, n) => n - reach);
  const found = offsets
    .flatMap((dy) =>
      readRow([x - reach, y + dy], offsets.length, 1).map(([point, solid], n) => {
        const isOnIt = point && solid && Math.abs(point.depth - solid.depth) < 0.15;
        const hit = isOnIt
          ? { ...point, element: solid.element }
          : point && !(solid?.depth < point.depth)
            ? point
            : solid;
        return hit && { ...hit, off: Math.hypot(offsets[n], dy) };
      }),
    )
    .filter(Boolean);
  // The pointer may be over a gap between near points, through which far ones show.
  const nearest = Math.min(...found.map((hit) => hit.depth));
  const middle = found.find((hit) => hit.off === 0);
  if (middle && !middle.kind) return middle;
  return found.filter((hit) => hit.depth < 1.03 * nearest + 0.2).sort((a, b) => a.off - b.off)[0] ?? null;
}
