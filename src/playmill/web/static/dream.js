// A Dreamer run's real observations, beside those that its world model imagines.
import { Chart } from "./chart.js";
import { api, fill, h, sentence } from "./page.js";

const STEPS = { format: String };

export class Dream {
  constructor(run) {
    Object.assign(this, { run, seed: 0, body: h("div.stack") });
    this.button = h("button", { onclick: () => this.load() }, "Another dream");
    const title = h("h2.grow", {}, "Real and imagined ", h("span.faint", {}, run.name));
    this.element = h("section.panel.stack", {}, h("div.row", {}, title, this.button), this.body);
  }

  /** Only the first comes by itself, since each takes a moment from the training. */
  update() {
    if (!this.seed && this.run.newest["loss/dynamics"] != null) this.load();
    else if (!this.seed) fill(this.body, h("p.faint", {}, "The world model has not learnt anything yet."));
  }

  async load() {
    if (this.loading) return;
    this.loading = true;
    if (!this.seed) fill(this.body, h("p.faint", {}, "Dreaming…"));
    try {
      const { seen, images, numbers } = await api(`${this.run.path}/dream?seed=${this.seed++}`);
      const films = Object.values(images).map((each) => film(each, seen));
      const note = `The model sees ${seen} steps, and then knows only the actions. Its states are shown as blends of other recorded steps.`;
      fill(this.body, films.length ? films : h("div.charts", {}, Object.entries(numbers).map(lines)), h("p.faint", {}, note));
    } catch (error) {
      fill(this.body, h("p.faint", {}, sentence(error.message)));
    }
    this.loading = false;
  }
}

function film({ real, imagined }, seen) {
  const columns = real.map((src, step) => [
    h("span.faint", {}, step < seen ? "seen" : `+${step + 1 - seen}`),
    h("img", { src, alt: `Real, step ${step + 1}` }),
    h("img", { src: imagined[step], alt: `Imagined, step ${step + 1}` }),
  ]);
  // From the last step that is seen, every second one.
  const first = Math.min(seen, real.length) - 1;
  const shown = columns.filter((_, step) => step >= first && (step - first) % 2 === 0);
  return h("div.film", { tabindex: 0 }, ["", "Real", "Imagined"].map((name) => h("span.faint", {}, name)), shown);
}

function lines([name, { real, imagined }]) {
  return real.map((values, index) => {
    const chart = new Chart(`${name} ${index}`);
    const series = (label, each, place) => ({ label, colour: `var(--series-${place})`, points: [...each.entries()] });
    chart.show([series("real", values, 0), series("imagined", imagined[index], 1)], STEPS);
    return chart.element;
  });
}
