// A perspective camera in the site's local metres, with z up. Screen positions are CSS pixels in the canvas.

import { $ } from "./dom.js";
import { announce } from "./state.js";

export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const along = (a, b, factor) => a.map((value, axis) => value + factor * b[axis]);
export const minus = (a, b) => along(a, b, -1);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const cornersOf = (box) =>
  [0, 1, 2, 3, 4, 5, 6, 7].map((n) => [0, 1, 2].map((axis) => box[(n >> axis) & 1][axis]));
export const middleOf = (box) => along(box[0], minus(box[1], box[0]), 0.5);

/** Whether a whole box is beyond one of the planes (a, b, c, d), which keep ax + by + cz + d <= 0. */
export const isOutside = (box, planes) =>
  planes.some(
    (plane) =>
      dot(
        plane,
        box[0].map((low, axis) => (plane[axis] > 0 ? low : box[1][axis])),
      ) +
        plane[3] >
      0,
  );

const canvas = $("canvas");

export const camera = {
  eye: [0, -20, 10],
  yaw: 0, // Clockwise from north, in radians.
  pitch: -0.5,
  range: 20, // The distance of what is being looked at.
  isWalking: false,

  /** Right, up and forward. */
  get axes() {
    const [s, c, rise, run] = [Math.sin(this.yaw), Math.cos(this.yaw), Math.sin(this.pitch), Math.cos(this.pitch)];
    return [
      [c, -s, 0],
      [-s * rise, -c * rise, run],
      [s * run, c * run, rise],
    ];
  },

  /** The pixels that a metre covers at a metre's distance. */
  get focal() {
    return canvas.clientHeight * (this.isWalking ? 0.8 : 1.4);
  },

  /** Three rows that take (x, y, z, 1) to (across * depth, down * depth, depth). */
  get rows() {
    const [right, up, forward] = this.axes;
    const centred = (half, axis, sign) =>
      along(
        forward.map((value) => value * half),
        axis,
        sign * this.focal,
      );
    return [centred(canvas.clientWidth / 2, right, 1), centred(canvas.clientHeight / 2, up, -1), forward].map((row) => [
      ...row,
      -dot(row, this.eye),
    ]);
  },

  /** Four rows that take (x, y, z, 1) to WebGL's clip space, which here has no far plane. */
  get clipRows() {
    const [across, down, depth] = this.rows;
    const near = this.isWalking ? 0.1 : Math.max(this.range / 100, 0.01);
    return [
      across.map((value, n) => (2 * value) / canvas.clientWidth - depth[n]),
      down.map((value, n) => depth[n] - (2 * value) / canvas.clientHeight),
      along(depth, [0, 0, 0, 1], -2 * near),
      depth,
    ];
  },

  get frustum() {
    const [x, y, , w] = this.clipRows;
    return [x, y].flatMap((row) => [1, -1].map((sign) => row.map((value, n) => sign * value - w[n])));
  },

  /** A point's place on the screen; null behind the camera. */
  project(point) {
    const [across, down, depth] = this.rows.map((row) => dot(row, point) + row[3]);
    return depth > 0 ? [across / depth, down / depth] : null;
  },

  pointAt([x, y], depth) {
    const [right, up, forward] = this.axes;
    const way = along(forward, right, (x - canvas.clientWidth / 2) / this.focal);
    return along(this.eye, along(way, up, (canvas.clientHeight / 2 - y) / this.focal), depth);
  },

  move(values) {
    Object.assign(this, values);
    announce("move");
  },

  /** Turn so that `pivot` stays where it is on the screen. */
  orbit(pivot, yaw, pitch) {
    const offsets = this.axes.map((axis) => dot(axis, minus(this.eye, pivot)));
    Object.assign(this, { yaw, pitch: clamp(pitch, -Math.PI / 2, Math.PI / 2) });
    this.move({ eye: this.axes.reduce((eye, axis, n) => along(eye, axis, offsets[n]), pivot) });
  },

  /** Stand back until the points fill the picture. */
  frame(points, turn = {}) {
    Object.assign(this, turn, { isWalking: false });
    const axes = this.axes,
      seen = points.map((point) => axes.map((axis) => dot(axis, point)));
    const least = (value) => seen.reduce((best, point) => Math.min(best, value(point)), Infinity);
    // Each pair of the frustum's sides closes in on the points, and the eye is where the farther pair meets.
    const [across, upward] = [0.9 * canvas.clientWidth, 0.8 * canvas.clientHeight].map((side, n) => {
      const slope = side / 2 / this.focal;
      const [low, high] = [1, -1].map((sign) => least((point) => sign * point[n] + slope * point[2]));
      return { middle: (low - high) / 2, back: (low + high) / 2 / slope };
    });
    const nearest = least((point) => point[2]),
      back = Math.min(across.back, upward.back, nearest - 0.5);
    const eye = axes.reduce((sum, axis, n) => along(sum, axis, [across.middle, upward.middle, back][n]), [0, 0, 0]);
    this.move({ eye, range: (nearest - least((point) => -point[2])) / 2 - back });
  },
};
