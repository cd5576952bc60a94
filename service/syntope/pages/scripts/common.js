// What every page has. Users' text enters the page only as text nodes, through `element`.
"use strict";

const root = document.body.dataset.root; // undefined in a report, which asks nothing of anyone
const byId = (id) => document.getElementById(id);
const TYPING_MS = 200;
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Control characters are spelt out, as in the rest of the page.
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const spelt = (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0");
const isolated = (text) => element("bdi", "", text.replace(CONTROLS, spelt));
const wordList = (words) => element("span", "words", ...words.flatMap((w) => [isolated(w), " "]));

function link(href, ...children) {
  return Object.assign(element("a", "", ...children), { href });
}

function table(columns, rows, isNumeric = (i) => rows.some((row) => typeof row[i] === "number")) {
  const styles = columns.map((_, i) => (isNumeric(i) ? "number" : ""));
  const shown = (value) => {
    if (value instanceof Node) return value;
    if (value === null) return "";
    return isolated(typeof value === "object" ? JSON.stringify(value) : String(value));
  };
  const line = (tag, row) => element("tr", "", ...row.map((v, i) => element(tag, styles[i], shown(v))));
  const body = element("tbody", "", ...rows.map((row) => line("td", row)));
  return element("table", "", element("thead", "", line("th", columns)), body);
}

function showTips() {
  const tip = byId("tip");
  function show({ target, clientX, clientY, pointerType }) {
    const text = target.matches?.("svg [aria-label]:not(g)") && target.getAttribute("aria-label");
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${pointerType === "touch" ? clientY - tip.offsetHeight - 24 : clientY + 16}px`; // off the finger
  }
  for (const event of ["pointermove", "pointerup"]) document.addEventListener(event, show);
  addEventListener("scroll", () => (tip.hidden = true));
}

// A folded table would be left out of a printed page.
addEventListener("beforeprint", () => document.querySelectorAll("#tables details").forEach((d) => (d.open = true)));
showTips();
