// `playmill serve`: order a racer, watch it improve, take it home. This browser remembers its own jobs.
import { Charts, Run, facts } from "./metrics.js";
import { api, badge, clock, field, fill, frame, h, options, percent, poll, refill, reporting, sentence } from "./page.js";
import { Replay } from "./replay.js";

const UPLOAD = "Upload a file…";
const NAMES = { new: "A new network", starter: "A starter that can steer", auto: "The best for the job", cpu: "Processor", cuda: "GPU" };
const named = (each) => NAMES[each] ?? each;

const [order, list, summary, progress] = ["div", "div.list", "section.panel.stack", "div.stack"].map((kind) => h(kind));
const ownJobs = h("nav.panel.stack", { "aria-label": "Your jobs", hidden: true }, h("h2", {}, "Your jobs"), list);
const jobs = new Map();
let shown = {};
let deleted = null;

const current = () => location.hash.slice(1);
const remembered = () => JSON.parse(localStorage.jobs ?? "[]");
const remember = (ids) => (localStorage.jobs = JSON.stringify([...new Set(ids)]));

/** A built-in choice, or a file. */
function source(title, name, choices, hint) {
  const file = h("input", { type: "file", name, required: true, disabled: true, "aria-label": `${title} file` });
  const upload = h("div.field", { hidden: true }, file, h("span.faint", {}, hint));
  const onchange = ({ target }) => (upload.hidden = file.disabled = target.value !== UPLOAD);
  return [field(title, h("select", { name, onchange }, options([...choices, UPLOAD], named))), upload];
}

function orderForm({ networks, tracks, vehicles, devices, limits }) {
  const [problem, start] = [h("p.notice", { role: "alert" }), h("button.primary", {}, "Start training")];
  const most = `at most ${limits.upload_bytes >> 20} MiB`;
  async function onsubmit(event) {
    event.preventDefault();
    const form = new FormData();
    [problem.textContent, start.disabled] = ["", true];
    try {
      for (const [name, value] of new FormData(event.target)) {
        if (value.size > limits.upload_bytes) throw new Error(`${value.name}: a file may have ${most}`);
        if (value !== UPLOAD) form.append(name, value);
      }
      location.hash = (await api("jobs", form)).id;
      summary.scrollIntoView({ block: "nearest" });
    } catch (error) {
      problem.textContent = sentence(error.message);
    }
    start.disabled = false;
  }
  const time = { type: "number", name: "time", min: 1, max: limits.max_time, value: Math.min(30, limits.max_time), required: true };
  return h(
    "form.panel.stack",
    { onsubmit },
    h("h2", {}, "Train a racer"),
    source("Network", "network", networks, `A .evolution file, ${most}`),
    source("Track", "track", tracks, `.track, CSV, GeoJSON or .npy, ${most}`),
    field("Vehicle", h("select", { name: "vehicle" }, options(["", ...vehicles], (each) => each || "The network's own"))),
    field("Device", h("select", { name: "device" }, options(devices, named))),
    field(`Seconds of training, up to ${limits.max_time}`, h("input", time)),
    problem,
    start,
  );
}

async function update() {
  const id = current();
  // Jobs that have ended do not change, so only the one in view is asked for again.
  for (const each of new Set([...(/^\w+$/.test(id) ? [id] : []), ...remembered()])) {
    if (each !== id && jobs.get(each)?.ended) continue;
    try {
      jobs.set(each, await api(`jobs/${each}`));
      if (!remembered().includes(each)) remember([each, ...remembered()]);
    } catch (error) {
      if (error.status !== 404) throw error;
      forget(each);
    }
  }
  const [job, own] = [jobs.get(id), [...jobs.values()].sort((first, second) => second.created - first.created)];
  ownJobs.hidden = !own.length;
  refill(list, [id, own.map((each) => [each.id, each.status])], () => own.map(entry));
  if (shown.id !== job?.id) open(job);
  if (job?.status === "done") shown.receipt ??= await api(`jobs/${id}/receipt`);
  refill(summary, [job, shown.receipt, deleted, id], () => (job ? described(job) : nothingOpen(id)));
  if (!job) return;
  if (await shown.run.update()) shown.charts.show([shown.run], "seconds");
  progress.hidden = !shown.run.rows.length;
  if (!progress.hidden) shown.replay.update();
}

function forget(id) {
  jobs.delete(id);
  remember(remembered().filter((each) => each !== id));
}

function open(job) {
  const run = job && new Run(`jobs/${job.id}`, "", "var(--series-0)");
  shown = job ? { id: job.id, run, charts: new Charts("Strength"), replay: new Replay(run, true) } : {};
  progress.hidden = true;
  fill(progress, shown.replay?.element, shown.charts?.element);
}

const entry = ({ id, order, status, created }) =>
  h(
    "a.entry",
    { href: `#${id}`, "aria-current": id === current(), "data-key": id },
    h("span"),
    h("strong", {}, order.track),
    badge(status),
    h("span.faint", {}, `${order.vehicle} · ${when(created)}`),
  );

const when = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function described({ id, order, status, ahead, error, ended, expires, newest }) {
  const test = shown.receipt?.lap_test;
  const lap = test ? test.best_lap_s : newest["winner/best_lap"];
  const action = (title, job) => h("button", { "data-key": title, onclick: () => reporting(job).then(refresh) }, title);
  const download = (kind, route, title) => h(kind, { href: `api/jobs/${id}/${route}`, download: true }, title);
  const remove = async () => {
    if (!confirm("Delete this job, with its uploads and its racer?")) return;
    deleted = await api(`jobs/${id}`, undefined, "DELETE");
    forget(id);
  };
  return [
    h("div.row", {}, h("h2", {}, `${order.track}, ${order.vehicle}`), badge(status)),
    h("p.faint", {}, `${named(order.network)} · ${clock(order.time)} of training${expires ? ` · kept until ${when(expires)}` : ""}`),
    status === "queued" && h("p", {}, ahead ? `Waiting. Jobs ahead of it: ${ahead}.` : "About to start."),
    status === "running" && !newest.step && h("p", {}, "Getting ready. A server's first job takes up to a minute to compile."),
    status === "running" && h("progress", { value: newest.progress ?? 0, "aria-label": "Budget spent" }),
    error && h("p.notice", {}, sentence(error)),
    newest.step > 0 &&
      facts([
        ["Best lap", lap ? `${lap.toFixed(3)} s` : "None"],
        ["Generations", newest.generation],
        test && ["Wall hits", test.wall_hits],
        test && [`Clean in ${test.games} tries`, percent(test.clean_lap_rate)],
      ]),
    h(
      "div.row",
      {},
      test && [download("a.button.primary", "result", "Download the racer"), download("a.button", "receipt", "Download its receipt")],
      !ended && action("Cancel", () => api(`jobs/${id}/cancel`, {})),
      action("Delete", remove),
    ),
    test && h("p.faint", {}, "SHA-256 ", h("code", {}, shown.receipt.candidate_sha256)),
  ];
}

function nothingOpen(id) {
  if (deleted?.job === id) {
    const href = `data:application/json,${encodeURIComponent(JSON.stringify(deleted, null, 1))}`;
    return [
      h("h2", {}, "Deleted"),
      h("p", {}, `The job's ${deleted.deleted.length} files are gone from the server. This receipt lists them, and exists only on this page.`),
      h("div.row", {}, h("a.button.primary", { href, download: "deletion-receipt.json" }, "Download the deletion receipt")),
    ];
  }
  if (id) return [h("h2", {}, "No such job"), h("p", {}, "It has been deleted, or has expired.")];
  return [
    h("h2", {}, "A faster driver for AI Learns To Drive"),
    h("p", {}, "Upload your network and your track, or pick built-in ones. You can watch the driver improve, and then download it as a .evolution file."),
    h("p.faint", {}, "Training goes on if you close this page. Anyone who has a job's link can open or delete that job."),
  ];
}

frame("serve", h("div.stack", {}, order, ownJobs), h("div.stack", {}, summary, progress));
reporting(async () => fill(order, orderForm(await api("service"))));
const refresh = poll(update, 1);
addEventListener("hashchange", refresh);
