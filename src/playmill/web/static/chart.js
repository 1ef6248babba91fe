// A line chart. The pointer, or the arrow keys, read its values.
import { fill, h, short } from "./page.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [160, 46, 14, 8, 20];
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

function ticks(low, high, timed) {
  const rough = (high - low) / 4;
  const decimal = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough)));
  const step = [...(timed && rough > 1 ? TIME_STEPS : []), ...decimal].find((each) => each >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step || 0);
}

/** The range to show. A few wild values, as at the start of a loss, are left out of it. */
function rangeOf(values, fromZero) {
  values.sort();
  const at = (share) => values[Math.round(share * (values.length - 1))];
  const reach = at(0.97) - at(0.03) || Infinity;
  const low = Math.min(Math.max(at(0), at(0.03) - reach), fromZero ? 0 : Infinity);
  const high = Math.min(at(1), at(0.97) + reach);
  const margin = (high - low) * 0.05 || Math.abs(high) * 0.1 || 1;
  return [fromZero && low === 0 ? 0 : low - margin, high + margin];
}

export class Chart {
  /** `log` is for values that shrink by orders of magnitude. */
  constructor(title, { format = short, log = false, fromZero = false, note = "" } = {}) {
    Object.assign(this, { format, log, fromZero, series: [], at: null });
    const point = (at) => ((this.at = at), this.read());
    this.svg = h("svg", {
      tabindex: 0,
      role: "img",
      "aria-label": `${title}. The arrow keys read its values.`,
      onpointermove: (event) => point((event.clientX - this.svg.getBoundingClientRect().left - LEFT) / this.span),
      onpointerleave: () => point(null),
      onblur: () => point(null),
      onkeydown: ({ key }) => {
        const step = { ArrowLeft: -0.02, ArrowRight: 0.02 }[key];
        if (step) point(Math.min(1, Math.max(0, (this.at ?? 1) + step)));
      },
    });
    this.readout = h("div.row.readout");
    const heading = h("figcaption", {}, h("h3", {}, title, note && h("span.faint", {}, ` ${note}`)));
    this.element = h("figure.panel.chart", {}, heading, this.readout, this.svg);
    new ResizeObserver(([{ contentRect }]) => {
      this.span = contentRect.width - LEFT - RIGHT;
      this.draw();
    }).observe(this.element);
    // Once drawn, a chart that is out of sight costs nothing.
    new IntersectionObserver((entries) => {
      this.inSight = entries.at(-1).isIntersecting;
      this.draw();
    }, { rootMargin: "600px" }).observe(this.element);
  }

  /** Each series has `points` of [x, y] and a `colour`; maybe a `label`, `dashed`, and `alarms` of [from, to]. */
  show(series, axis) {
    this.series = series
      .map((each) => (this.log ? { ...each, points: each.points.filter(([, y]) => y > 0) } : each))
      .filter((each) => each.points.length);
    this.axis = axis;
    this.draw();
  }

  draw() {
    if (!this.series.length || !(this.span > 0) || (this.cursor && !this.inSight)) return;
    const scaled = this.log ? Math.log10 : (y) => y;
    const values = Float64Array.from(this.series.flatMap((each) => each.points.map(([, y]) => scaled(y))));
    const [low, high] = rangeOf(values, this.fromZero);
    this.end = Math.max(...this.series.map((each) => each.points.at(-1)[0])) || 1;
    const across = (x) => (LEFT + (x / this.end) * this.span).toFixed(1);
    const down = (y) => (TOP + Math.min(1, Math.max(0, (high - y) / (high - low))) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
    const decades = this.log && high - low > 1.5;
    const levels = ticks(low, high).filter((y) => !decades || Number.isInteger(y));
    this.cursor = h("line.cursor", { y1: TOP, y2: HEIGHT - BOTTOM });
    fill(
      this.svg,
      levels.map((y) => [
        h("line.grid", { x1: LEFT, x2: across(this.end), y1: down(y), y2: down(y) }),
        h("text", { x: LEFT - 5, y: down(y), dy: 4, "text-anchor": "end" }, this.format(this.log ? 10 ** y : y)),
      ]),
      ticks(0, this.end, this.axis.timed).map((x) =>
        h("text", { x: across(x), y: HEIGHT - 5, "text-anchor": "middle" }, this.axis.format(x)),
      ),
      this.series.map(({ points, colour, dashed, alarms = [] }) => {
        const places = points.map(([x, y]) => `${across(x)} ${down(scaled(y))}`);
        return [
          alarms.map(([from, to]) =>
            h("rect.alarm", { x: across(from), width: across(to) - across(from) + 2, y: TOP, height: HEIGHT - TOP - BOTTOM }),
          ),
          h(dashed ? "path.series.chance" : "path.series", { colour, d: `M${places.join("L")}` }),
          points.length < 12 && !dashed && h("path.series.dots", { colour, d: `M${places.join("h0M")}h0` }),
        ];
      }),
      this.cursor,
    );
    this.read();
  }

  read() {
    if (!this.cursor) return;
    const share = Math.min(1, Math.max(0, this.at ?? 1));
    const x = share * this.end;
    for (const name of ["x1", "x2"]) this.cursor.setAttribute(name, this.at == null ? -9 : LEFT + share * this.span);
    const nearest = (points) => points.reduce((best, each) => (Math.abs(each[0] - x) <= Math.abs(best[0] - x) ? each : best));
    const values = this.series.map(({ points, colour, label, dashed }) => {
      const value = this.format(nearest(points)[1]);
      return dashed
        ? h("span.faint", {}, `${label} ${value}`)
        : h("span", {}, h("span.swatch", { colour }), label && `${label} `, h("strong", {}, value));
    });
    fill(this.readout, values, this.at != null && h("span.faint", {}, `at ${this.axis.format(x)}`));
  }
}
