// Animates a racing run's winner, or an earlier generation's with the winner as a ghost.
import { api, calm, fill, h, options, refill, sentence } from "./page.js";

const PALETTES = {
  light: { ground: "#e3ebdf", road: "#fbfbfc", wall: "#2a3039", surfaces: [, "#e9d2a8", "#c5e4f7"], ray: "#245fd0", car: "#d1343c", ghost: "#7b8594" },
  dark: { ground: "#141b18", road: "#2b313b", wall: "#c6cdd8", surfaces: [, "#4d3f28", "#24455a"], ray: "#7aa7ff", car: "#ff6b71", ghost: "#9da7b5" },
};
const SIGHT = 1250;
// A new winner is fetched so seldom that driving it takes at most this share of a core from the training.
const SHARE_OF_TIME = 0.015;

function palette() {
  const theme = document.documentElement.dataset.theme;
  return PALETTES[theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")];
}

function pathThrough(points, path = new Path2D()) {
  points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

/** The drive, with its track's paths and bounds. Walls join up into loops, and the road is inside them. */
function prepared(drive) {
  const walls = new Path2D();
  const unused = new Map(drive.track.walls.map(([x, y, ...end]) => [String([x, y]), [[x, y], end]]));
  for (let [key, [start]] of unused) {
    walls.moveTo(...start);
    for (let wall; (wall = unused.get(key)); key = String(wall[1])) {
      unused.delete(key);
      walls.lineTo(...wall[1]);
    }
  }
  const edge = (pick, axis) => drive.track.walls.reduce((far, wall) => pick(far, wall[axis]), drive.track.walls[0][axis]);
  const bounds = [edge(Math.min, 0), edge(Math.min, 1), edge(Math.max, 0), edge(Math.max, 1)];
  return { ...drive, walls, bounds, centre: pathThrough(drive.track.centre), seconds: drive.frames.at(-1)[0] };
}

function frameAt({ frames }, time) {
  const next = frames.findIndex((frame) => frame[0] > time);
  if (next < 1) return frames.at(next);
  const [from, to] = frames.slice(next - 1, next + 1);
  return from.map((value, place) => value + ((to[place] - value) * (time - from[0])) / (to[0] - from[0]));
}

export class Replay {
  constructor(run, autoplay) {
    Object.assign(this, { run, autoplay: autoplay && !calm.matches, time: 0, due: 0, asked: 0 });
    const select = (label, onchange, ...choices) => h("select", { "aria-label": label, onchange }, choices);
    const reload = () => ((this.time = 0), this.load());
    this.generation = select("Generation", reload);
    this.track = select("Track", () => ((this.winner = null), reload()));
    this.camera = select("Camera", () => this.draw(), options(["Follow the car", "Whole track"]));
    this.speed = select("Speed", () => {}, options([1, 2, 4, 0.25], (each) => `${each}×`));
    this.button = h("button.primary", { onclick: () => this.play(!this.playing) }, "Play");
    const oninput = () => ((this.time = +this.slider.value), this.draw());
    this.slider = h("input", { type: "range", step: 0.1, value: 0, "aria-label": "Seconds", oninput });
    this.canvas = h("canvas", { role: "img", "aria-label": "The car on its track, with its rays" });
    [this.status, this.laps] = [h("strong", {}, "Waiting for a driver…"), h("div.row.grow")];
    this.track.hidden = true;
    this.element = h(
      "section.panel.stack.replay",
      {},
      h("div.row", {}, h("h2.grow", {}, "Replay ", h("span.faint", {}, run.name)), this.generation, this.track, this.camera),
      this.canvas,
      h("div.row", {}, this.button, this.slider, this.speed),
      h("div.row", {}, this.laps, this.status),
    );
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    addEventListener("themechange", () => this.draw());
  }

  /** After the run's own update. */
  update() {
    const { generations, saved, status } = this.run;
    const chosen = this.generation.value;
    refill(this.generation, generations, () =>
      options(["", ...generations.toReversed()], (each) => (each ? `Generation ${each}` : "Winner")),
    );
    this.generation.value = chosen;
    if (saved && saved !== this.saved && (performance.now() > this.due || status !== "training")) {
      [this.saved, this.winner] = [saved, null];
      this.load();
    }
  }

  async load() {
    const [started, asked, generation] = [performance.now(), ++this.asked, this.generation.value];
    const fetched = async (more) => prepared(await api(`${this.run.path}/replay?track=${this.track.value || 0}${more}`));
    try {
      const winner = this.winner ?? (await fetched(""));
      const drive = generation ? await fetched(`&generation=${generation}`) : winner;
      if (asked !== this.asked) return;
      // The first answer includes the server's imports.
      this.due = performance.now() + Math.min(performance.now() - started, this.drive ? Infinity : 60) / SHARE_OF_TIME;
      Object.assign(this, { winner, drive });
    } catch (error) {
      this.status.textContent = sentence(error.message);
      return;
    }
    const { tracks, seconds } = this.drive;
    refill(this.track, tracks, () => options([...tracks.keys()], (index) => tracks[index]));
    this.track.hidden = tracks.length < 2;
    this.slider.max = seconds;
    this.draw();
    if (this.autoplay) this.play(true);
    this.autoplay = false;
  }

  play(playing) {
    this.playing = playing;
    this.button.textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    let before;
    const advance = (now) => {
      this.time += Math.min(0.1, (now - (before ?? now)) / 1000) * this.speed.value;
      if (!this.drive || this.time > this.drive.seconds + 1) this.time = 0;
      before = now;
      this.draw();
      if (this.element.isConnected) this.request = requestAnimationFrame(advance);
    };
    if (playing) this.request = requestAnimationFrame(advance);
  }

  draw() {
    const { drive, canvas } = this;
    if (!drive || !canvas.clientWidth) return;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const [pen, colours, frame] = [canvas.getContext("2d"), palette(), frameAt(drive, this.time)];
    const [left, top, right, bottom] = drive.bounds;
    const fitting = (across, down) => 0.92 * Math.min(across / (right - left), down / (bottom - top));
    const middle = [(left + right) / 2, (top + bottom) / 2];
    const aim = (zoom, [x, y], across, down) => pen.setTransform(zoom, 0, 0, zoom, across - x * zoom, down - y * zoom);
    pen.resetTransform();
    pen.fillStyle = colours.ground;
    pen.fillRect(0, 0, width, height);
    const follows = this.camera.selectedIndex === 0;
    const zoom = follows ? Math.min(width, height) / SIGHT : fitting(width, height);
    aim(zoom, follows ? frame.slice(1, 3) : middle, width / 2, height / 2);
    const pixel = devicePixelRatio / zoom;
    drawTrack(pen, drive, colours, pixel);
    if (drive !== this.winner && this.winner) drawCar(pen, this.winner, frameAt(this.winner, this.time), colours.ghost, pixel);
    drawRays(pen, drive, frame, colours.ray, pixel);
    drawCar(pen, drive, frame, colours.car, pixel);
    if (follows) {
      const side = 0.3 * Math.min(width, height);
      pen.resetTransform();
      pen.fillStyle = `${colours.road}dd`;
      pen.fillRect(width - side, 0, side, side);
      aim(fitting(side, side), middle, width - side / 2, side / 2);
      const small = devicePixelRatio / fitting(side, side);
      stroke(pen, drive.centre, colours.ghost, 2 * small);
      drawCar(pen, drive, frame, colours.car, small);
    }
    this.describe(frame);
  }

  describe([time, , , , speed]) {
    const { laps, wall_hits } = this.drive;
    this.slider.value = time;
    fill(this.status, `${time.toFixed(1)} s · ${Math.round(speed)} px/s`);
    const driven = laps.filter((lap) => lap.at <= time).length;
    refill(this.laps, [laps, wall_hits, driven], () => [
      laps.map(({ seconds, clean }, index) =>
        h(index < driven ? "span.badge.done" : "span.badge", {}, `Lap ${index + 1}: ${seconds.toFixed(3)} s${clean ? "" : ", hit a wall"}`),
      ),
      h("span.faint", {}, `${laps.length ? "" : "No lap. "}Wall hits: ${wall_hits}`),
    ]);
  }
}

function stroke(pen, path, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "round" }).stroke(path);
}

function drawTrack(pen, { track, walls }, colours, pixel) {
  Object.assign(pen, { fillStyle: colours.road }).fill(walls);
  pen.save();
  if (track.tiles.length) pen.clip(walls);
  for (const [x, y, surface] of track.tiles) {
    pen.fillStyle = colours.surfaces[surface];
    pen.fillRect(x * track.tile_size, y * track.tile_size, track.tile_size, track.tile_size);
  }
  pen.restore();
  const [[x, y], [nextX, nextY]] = track.centre;
  const reach = track.width / 2 / Math.hypot(nextX - x, nextY - y);
  const line = [1, -1].map((side) => [x + side * reach * (nextY - y), y - side * reach * (nextX - x)]);
  pen.setLineDash([12, 12]);
  stroke(pen, pathThrough(line), colours.wall, 12);
  pen.setLineDash([]);
  stroke(pen, walls, colours.wall, 1.5 * pixel);
}

function drawRays(pen, { ray_degrees }, [, x, y, heading, , ...reaches], colour, pixel) {
  const [rays, tips] = [new Path2D(), new Path2D()];
  ray_degrees.forEach((degrees, index) => {
    const angle = heading + (degrees * Math.PI) / 180;
    const tip = [x + reaches[index] * Math.sin(angle), y - reaches[index] * Math.cos(angle)];
    pathThrough([[x, y], tip], rays);
    tips.roundRect(tip[0] - 2.5 * pixel, tip[1] - 2.5 * pixel, 5 * pixel, 5 * pixel, 3 * pixel);
  });
  stroke(pen, rays, `${colour}88`, pixel);
  Object.assign(pen, { fillStyle: colour }).fill(tips);
}

function drawCar(pen, { car }, [, x, y, heading], colour, pixel) {
  // Never too small to see.
  const size = Math.max(1, (10 * pixel) / car.length);
  const [width, length] = [car.width * size, car.length * size];
  pen.save();
  pen.translate(x, y);
  pen.rotate(heading);
  pen.beginPath();
  pen.roundRect(-width / 2, -length / 2, width, length, [width / 2, width / 2, width / 6, width / 6]);
  Object.assign(pen, { fillStyle: colour }).fill();
  Object.assign(pen, { fillStyle: "#0007" }).fillRect(-width * 0.3, -length * 0.18, width * 0.6, length * 0.22);
  pen.restore();
}
