// The search for a word among a run's classes.
const MOST_MATCHES = 30, MOST_MEMBERS = 500, CLASSMATES = 12;

function browseClasses() {
  const words = JSON.parse(byId("words").textContent); // [word, class, count, runner-up]
  const members = new Map();
  for (const [word, number] of words) {
    if (!members.has(number)) members.set(number, []);
    members.get(number).push(word);
  }
  const [box, found, listed] = ["word", "found", "listed"].map(byId);
  const run = byId("classes").dataset.run;
  const classLink = (n) => (root && n !== null ? link(`${root}runs/${run}/classes/${n}`, n) : n);
  const folded = (word) => word.toLowerCase().replace(/[’ʼ]/g, "'");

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
      const others = (members.get(number) ?? []).slice(0, CLASSMATES + 1).filter((w) => w !== word);
      return [word, count, classLink(number), classLink(runnerUp), wordList(others.slice(0, CLASSMATES))];
    });
    if (matches.length > rows.length) note ||= `Shows ${rows.length} of ${matches.length} matches.`;
    const columns = ["word", "count", "class", "runner-up", "classmates"];
    found.replaceChildren(rows.length ? table(columns, rows) : "", element("p", "quiet", note));
  }

  async function lookUp(typed, matches) {
    const url = `${root}v1/runs/${run}/words?limit=0&word=`;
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
    const typed = box.value.trim().normalize(), start = folded(typed);
    found.hidden = !typed;
    listed.hidden = Boolean(typed);
    if (!typed) return;
    const rank = ([word]) => (word === typed ? 0 : folded(word) === start ? 1 : 2);
    const matches = words.filter(([word]) => folded(word).startsWith(start));
    matches.sort((a, b) => rank(a) - rank(b));
    show(matches, matches.length ? "" : root ? "Looking…" : "No word on this page starts so.");
    if (root && matches[0]?.[0] !== typed) waiting = setTimeout(lookUp, TYPING_MS, typed, matches);
  });
}

if (byId("words")) browseClasses();
