// What every page is built from. Text only ever enters the document as text nodes.

const SVG_TAGS = new Set(["svg", "path", "line", "rect", "text", "g"]);

/** An element from "tag.class.class", its attributes and its children. `onclick` and the like are listeners. */
export function h(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".").filter(Boolean);
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "colour") element.style.setProperty("--colour", value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** Replaces the children. Focus moves to the new element with the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Like `fill`, but only when `facts` have changed, so that polling disturbs no click or selection. */
export function refill(parent, facts, build) {
  const text = JSON.stringify(facts);
  if (parent.shownFacts !== text) fill(parent, build());
  parent.shownFacts = text;
}

export const options = (values, label = String) => values.map((value) => h("option", { value }, label(value)));
export const field = (label, ...controls) => h("label.field", {}, label, controls);
export const badge = (status) => h(`span.badge.${status}`, {}, status);

/** GET, unless it is given a body or a method. An error has the server's message and `status`. */
export async function api(path, body, method = body ? "POST" : "GET") {
  const sent = body instanceof FormData ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, body: sent }).catch(() => {
    throw new Error("the server is not answering");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

const notice = h("p.notice", { role: "alert" });
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

/** Runs a job, and shows its error until a later one succeeds. */
export async function reporting(job) {
  try {
    await job();
    if (notice.textContent) notice.textContent = "";
  } catch (error) {
    notice.textContent = sentence(error.message);
  }
}

/** Repeats a job while the page is in sight. Gives a function that runs it now. Runs never overlap. */
export function poll(job, seconds) {
  let timer;
  let queue = Promise.resolve();
  const now = () =>
    (queue = queue.then(async () => {
      clearTimeout(timer);
      await reporting(job);
      timer = setTimeout(() => document.hidden || now(), seconds * 1000);
    }));
  document.addEventListener("visibilitychange", () => document.hidden || now());
  now();
  return now;
}

export function frame(title, ...content) {
  const root = document.documentElement;
  root.dataset.theme = localStorage.theme ?? "";
  const flip = () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
    dispatchEvent(new Event("themechange"));
  };
  const header = h(
    "header",
    {},
    h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 }),
    h("h1", {}, "Playmill ", h("span", {}, title)),
    h("button", { onclick: flip, "aria-label": "Switch between light and dark", title: "Light or dark" }, "◐"),
  );
  fill(document.body, header, h("main", {}, content), notice);
}

export const calm = matchMedia("(prefers-reduced-motion: reduce)");

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (number) =>
  number && Math.abs(number) < 1e-3 ? number.toExponential(1) : compact.format(number).replace("K", "k");
export const percent = (share) => `${+(100 * share).toFixed(1)}%`;
export const signed = (number, digits = 0) => (number > 0 ? "+" : "") + number.toFixed(digits).replace("-", "−");

export function clock(seconds) {
  if (seconds < 60) return `${+seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  return whole < 3600 ? `${Math.floor(whole / 60)}:${two(whole)}` : `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}`;
}
