// What every part of the page shares. Ids and titles come from users, so they reach it only as text.

const PATIENCE_MS = 30_000;
const SHORT_TEXT = 26;

export function h(name, attributes, ...children) {
  const isShape = ["svg", "polyline"].includes(name);
  const element = isShape ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

// A part that is unchanged, or in which the reader has selected text, is left alone.
export function show(id, ...children) {
  const [part, selection, fresh] = [document.getElementById(id), getSelection(), h("div", {}, ...children)];
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  // The verdict cannot wait for the reader.
  if (fresh.innerHTML !== part.innerHTML && (!isSelected || id === "verdict")) part.replaceChildren(...fresh.childNodes);
}

export function table(headings, rows, whenEmpty) {
  if (!rows.length) return quiet(whenEmpty);
  const cell = (text, place) => h("td", { "data-heading": headings[place], class: `${text}`.length < SHORT_TEXT ? "short" : "" }, text);
  return h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", {}, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map(cell)))));
}

// From zero, so that noise does not look like a trend.
export function line(values) {
  const highest = Math.max(...values, 1e-9);
  const points = values.map((value, place) => `${place},${10 - (9 * value) / highest}`).join(" ");
  const viewBox = `0 0 ${Math.max(values.length - 1, 1)} 11`;
  return h("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": true }, h("polyline", { points }));
}

// What stands between backticks is a command.
export const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
export const quiet = (text) => h("p", { class: "quiet" }, text);
export const count = (number) => (number ?? 0).toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const words = (name) => name.replaceAll("_", " ");
export const utc = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
export const secondsBetween = (earlier, later) => Math.max(0, (new Date(later) - new Date(earlier)) / 1000);

export function span(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const ago = (time, now) => `${span(secondsBetween(time, now))} ago`;

export async function ask(path, parameters = [], patience = PATIENCE_MS) {
  // From the origin, because a page opened with a password in its address may not fetch with it.
  const address = new URL(path, location.origin + location.pathname);
  address.search = new URLSearchParams(parameters);
  const response = await fetch(address, { signal: AbortSignal.timeout(patience) }).catch(() => null);
  if (!response) throw new Error("the worker does not answer");
  const answer = await response.json().catch(() => ({ error: `the answer has status ${response.status}, and is not nextact's` }));
  if (!response.ok || answer.error) throw new Error(answer.error);
  return answer;
}
