// Users' text enters the page only as text nodes, through `element`.
"use strict";

const root = document.body.dataset.root; // undefined in a report, which asks nothing of anyone
const byId = (id) => document.getElementById(id);
const MOST_MATCHES = 30, MOST_MEMBERS = 500, CLASSMATES = 12, MOST_ROWS = 1000;
const REFRESH_MS = 2000, TYPING_MS = 200;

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

function table(columns, rows) {
  const style = (i) => (rows.some((row) => typeof row[i] === "number") ? "number" : "");
  const styles = columns.map((_, i) => style(i));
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
  document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
    const text = target.matches?.("svg [aria-label]:not(g)") && target.getAttribute("aria-label");
    tip.hidden = !text;
    if (!text) return;
    tip.textContent = text;
    tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${clientY + 16}px`;
  });
}

function browseClasses() {
  const words = JSON.parse(byId("words").textContent); // [word, class, count, runner-up]
  const members = new Map();
  for (const [word, number] of words) {
    if (!members.has(number)) members.set(number, []);
    members.get(number).push(word);
  }
  const [box, found, listed] = ["word", "found", "listed"].map(byId);

  listed.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    // A class of tokens in context may be no word's commonest.
    const all = members.get(Number(target.closest("tr").dataset.class)) ?? [];
    if (!all.length) return target.remove();
    const held = all.slice(0, MOST_MEMBERS);
    const note = element("span", "quiet", `(the ${held.length} most frequent)`);
    target.parentElement.replaceChildren(wordList(held), note);
  });

  function show(matches, note) {
    const rows = matches.slice(0, MOST_MATCHES).map(([word, number, count, runnerUp]) => {
      const others = members.get(number).slice(0, CLASSMATES + 1).filter((w) => w !== word);
      return [word, count, number, runnerUp, wordList(others.slice(0, CLASSMATES))];
    });
    if (matches.length > rows.length) note ||= `Shows ${rows.length} of ${matches.length} matches.`;
    const columns = ["word", "count", "class", "runner-up", "classmates"];
    found.replaceChildren(rows.length ? table(columns, rows) : "", element("p", "quiet", note));
  }

  async function lookUp(typed, matches) {
    const url = `${root}v1/runs/${byId("classes").dataset.run}/words?limit=0&word=`;
    let note = "";
    try {
      const response = await fetch(url + encodeURIComponent(typed));
      const row = await response.json();
      if (response.ok) {
        const others = matches.filter(([word]) => word !== row.word);
        matches = [[row.word, row.class, row.count, row.runner_up], ...others];
      } else if (response.status !== 404) note = row.error;
      else if (!matches.length) note = "The run has no such word.";
    } catch {
      note = "The server does not answer.";
    }
    if (typed === box.value.trim().normalize()) show(matches, note);
  }

  let waiting;
  box.addEventListener("input", () => {
    clearTimeout(waiting);
    const typed = box.value.trim().normalize(), folded = typed.toLowerCase();
    found.hidden = !typed;
    listed.hidden = Boolean(typed);
    if (!typed) return;
    const rank = ([word]) => (word === typed ? 0 : word.toLowerCase() === folded ? 1 : 2);
    const matches = words.filter(([word]) => word.toLowerCase().startsWith(folded));
    matches.sort((a, b) => rank(a) - rank(b));
    show(matches, matches.length ? "" : root ? "Looking…" : "No word on this page starts so.");
    if (root && matches[0]?.[0] !== typed) waiting = setTimeout(lookUp, TYPING_MS, typed, matches);
  });
}

// The server renders the page again, so that there is one template for it.
async function refresh() {
  try {
    if (!document.hidden) {
      const response = await fetch(location.href.split("#")[0]);
      if (response.status >= 500) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const now = page.getElementById("live");
      if (!now) return location.reload(); // the run has ended
      if (!now.isEqualNode(byId("live"))) byId("live").replaceWith(now);
      byId("offline").hidden = true;
    }
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

function answerQueries() {
  const [box, button, answer] = ["sql", "ask", "answer"].map(byId);

  async function ask() {
    const response = await fetch(`${root}v1/query`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ sql: box.value }),
    });
    const { rows, truncated, error } = await response.json();
    if (!response.ok) throw new Error(error);
    let note = `${rows.length.toLocaleString("en")} row${rows.length === 1 ? "" : "s"}`;
    if (truncated) note += ", cut at the server's limit";
    if (rows.length > MOST_ROWS) note += `; the first ${MOST_ROWS.toLocaleString("en")} are shown`;
    const shown = table(Object.keys(rows[0] ?? {}), rows.slice(0, MOST_ROWS).map(Object.values));
    answer.replaceChildren(element("p", "quiet", `${note}.`), element("div", "scroll", shown));
  }

  button.addEventListener("click", () => {
    button.disabled = true;
    ask()
      .catch((error) => answer.replaceChildren(element("p", "error", error.message)))
      .finally(() => (button.disabled = false));
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) button.click();
  });
}

showTips();
if (byId("words")) browseClasses();
if (byId("live")) setTimeout(refresh, REFRESH_MS);
if (byId("sql")) answerQueries();
