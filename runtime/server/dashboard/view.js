// The parts that pages are made of. A string only ever becomes a text node.
import { call, poll, refresh } from "./api.js";

const fill = (node, children) => node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));

function make(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  fill(node, children);
  return node;
}

export const h = (tag, attributes = {}, ...children) => make(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => make(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const section = (title, ...children) => h("section", {}, title && h("h2", {}, title), children);
export const half = (title, ...children) => h("section", { class: "half" }, h("h2", {}, title), children);
export const row = (...children) => h("div", { class: "row" }, children);
export const muted = (text) => h("p", { class: "muted" }, text);
export const fault = (text) => text && h("span", { class: "error" }, text);
export const state = (name) => h("span", { class: "state " + name }, name.replace("_", " "));
export const field = (label, hint, control) => h("label", {}, label, " ", h("small", {}, hint), control);
export const figures = (pairs) => h("div", { class: "figures" }, pairs.map(([label, value]) => h("div", {}, h("b", {}, value), h("small", {}, label))));

export function table(labels, rows, whenEmpty) {
  if (!rows.length) return muted(whenEmpty);
  const line = (cells) => h("tr", {}, cells.map((cell, i) => h("td", { "data-label": labels[i] }, cell)));
  return h("div", { class: "scrolls" }, h("table", {}, h("thead", {}, h("tr", {}, labels.map((label) => h("th", {}, label)))), h("tbody", {}, rows.map(line))));
}

// live returns a box whose show draws a value, unless that is as it was.
export function live(draw) {
  const box = h("div");
  let shown;
  box.show = (value) => {
    const text = JSON.stringify(value), scrolled = box.querySelector(".scrolls");
    if (text === shown) return;
    const at = scrolled && [scrolled.scrollLeft, scrolled.scrollTop];
    shown = text;
    fill(box, [draw(value)]);
    if (at) box.querySelector(".scrolls")?.scrollTo(...at);
  };
  return box;
}

// action returns a button that shows in a box why its work has failed.
export function action(label, errors, work, attributes = {}) {
  const button = h("button", { ...attributes, onclick: async (event) => {
    event.preventDefault();
    button.disabled = true;
    errors.textContent = "";
    try {
      await work();
      refresh();
    } catch (error) {
      errors.textContent = error.message;
    }
    button.disabled = false;
  } }, label);
  return button;
}

export const errorBox = () => h("p", { class: "error", role: "alert" });

// chart returns a box with one of the gateway's figures, drawn to its width.
export function chart(name, about, { note = "", workflow = "", settled = () => false } = {}) {
  const box = h("div"), image = h("img", { alt: about });
  poll(async () => {
    const last = settled(), response = await call(`/charts/${name}?` + new URLSearchParams({ workflow, width: box.clientWidth }));
    URL.revokeObjectURL(image.src);
    if (response.status === 200) image.src = URL.createObjectURL(await response.blob());
    fill(box, response.status === 200 ? [image, note && muted(note)] : [muted("There is nothing to show yet.")]);
    return last;
  }, workflow ? 2000 : 10000);
  return box;
}

const round = (value) => String(Number(value.toPrecision(3)));

export function amount(value, unit) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(value), 1)) / 3), 4);
  return `${round(value / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

export function seconds(s) {
  if (s === undefined) return "";
  const [length, unit] = [[3600, "h"], [60, "min"]].find(([length]) => Math.abs(s) >= 2 * length) ?? (s && Math.abs(s) < 1 ? [0.001, "ms"] : [1, "s"]);
  return `${round(s / length)} ${unit}`;
}

export const time = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
