// What every page of a labelling has: the server's state, the outbox, and the line that says what is saved.
const POLL_MS = 2000;

const labelling = (() => {
  const frame = byId("labelling"), { id, asking } = frame.dataset, listeners = [];
  const self = {
    id,
    path: `labels/${id}`,
    isWritable: "writable" in frame.dataset,
    state: JSON.parse(frame.dataset.summary), // its name, tags and counts; all else comes with the first reply
    isLoaded: false,
    onState: (listener) => listeners.push(listener), // called after every reply, and when a record is queued
    // An answer's tags are those of the present state, unless it gives its own `tags_version`.
    send: (fields, route) => outbox.send({ tags_version: self.state.tags_version, ...fields }, route),
    waiting: () => outbox.waiting.map(({ body }) => body),
    retrain: () => send(`${self.path}/rounds`, {}),
    poll,
  };
  let nVisits = 0;
  addEventListener("pagehide", () => nVisits++);
  let unreachable = null; // the error with which the last poll failed
  const outbox = self.isWritable ? openOutbox(id, changed, `?asking=${asking}`) : { waiting: [], refused: [] };

  function showSaving() {
    const n = outbox.waiting.length, [refusal] = outbox.refused, line = byId("saving");
    const stuck = `${counted(n, "change")} kept in this browser, to be sent again. ${outbox.trouble}`;
    line.className = refusal ? "error" : outbox.trouble || unreachable ? "warning" : "quiet";
    if (!refusal && unreachable?.status === 410) return line.replaceChildren("This labelling has been deleted.");
    if (!refusal) return line.replaceChildren(!self.isWritable ? "Read-only" : outbox.trouble ? stuck : n ? "Saving…" : "All saved", n || !unreachable ? "" : `. ${unreachable.message}`);
    if (line.querySelector("button")) return;
    const dismiss = element("button", "plain", "OK"), { word, sentence, tag } = refusal.body;
    dismiss.addEventListener("click", () => (outbox.refused.shift(), dismiss.remove(), showSaving()));
    line.replaceChildren("Not saved: ", isolated((word ?? tag ?? sentence?.join(" ") ?? "").slice(0, 40)), ". ", isolated(refusal.error.message), " ", dismiss);
  }

  // A reply is not shown if a later one has overtaken it, or if it is to a record from another tab.
  function changed(reply, body) {
    if (reply && reply.records >= self.state.records && (!body || body.labeller === labeller())) {
      Object.assign(self, { state: reply, isLoaded: true });
      byId("name").replaceChildren(isolated(reply.name));
    }
    showSaving();
    if (self.isLoaded) listeners.forEach((listener) => listener(self.state));
  }

  async function poll() {
    const visit = nVisits;
    const reply = await request(`${self.path}?labeller=${self.isWritable ? labeller() : ""}&asking=${asking}&rounds=10`);
    if (visit !== nVisits) return; // Back has restored the page, and the reply is from before it was left
    changed(reply);
    if (reply.is_due && self.isWritable) await self.retrain();
  }

  async function keepPolling() {
    unreachable = await poll().then(() => null, (error) => error);
    showSaving(); // and not the header's notice, which would push the buttons down
    setTimeout(keepPolling, POLL_MS);
  }

  showSaving();
  keepPolling();
  addEventListener("pageshow", ({ persisted }) => persisted && poll().catch(() => {}));
  return self;
})();

// The letter or digit that a keydown event stands for, or null. A key counts by what it types. It
// counts by its place if it types a letter of another script, or is in the row of digits.
function keyOf({ key, code, ctrlKey, metaKey, altKey, repeat }) {
  if (ctrlKey || metaKey || altKey || repeat) return null;
  if (/^[a-z0-9]$/i.test(key)) return key.toLowerCase();
  const isLetter = /^[\p{L}\p{M}]{1,3}$/u.test(key) || key === "Process";
  return code.match(isLetter ? /^(?:Key|Digit)(.)$/ : /^Digit(.)$/)?.[1].toLowerCase() ?? null;
}

// The one of the labelling's tags whose key was pressed, as {tag, key, about, number}.
const tagOfKey = (event, tags = labelling.state.tags) => tags.find(({ key }) => key && key === keyOf(event));

const longestTag = () => Math.max(1, ...labelling.state.tags.map(({ tag }) => tag.length));

// A button with a tag's key, name and explanation, for a container of the class `tag-buttons`.
function tagButton({ tag, key, about, number }) {
  const name = element("span", "", key ? element("kbd", "", key) : "", " ", isolated(tag));
  const button = Object.assign(element("button", "", name, element("small", "", isolated(about))), { type: "button", title: about });
  Object.assign(button.dataset, { tag, number });
  return button;
}

// An item of a list of examples, from the text before a word, the word, and the text after it.
function exampleItem(parts) {
  const [before, word, after] = parts.map((part) => part.replace(CONTROLS, spelt));
  return Object.assign(element("li", "", before, word ? element("mark", "", word) : "", after), { dir: "auto" });
}

const lookUpWord = (word) => request(`${labelling.path}/examples?word=${encodeURIComponent(word)}`);

// The second half of a double click on what opens a dialog must not press what has appeared under it.
let wasClickInDialog = false;
document.addEventListener("click", (event) => {
  const dialog = event.target.closest("dialog");
  if (event.detail === 1) wasClickInDialog = Boolean(dialog);
  if (!dialog || event.detail < 2 || wasClickInDialog) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// Fills a place only if what it shows has changed, so that focus and scrolling stay where they are.
function fillIfChanged(place, shown, children) {
  const now = JSON.stringify(shown);
  if (place.shown !== now) Object.assign(place, { shown: now }).replaceChildren(...children());
}

labelling.onState(({ advice }) => {
  if (!byId("advice")) return;
  const action = () => link(`${root}${labelling.path}${advice.page}`, advice.action);
  fillIfChanged(byId("advice"), advice, () => [element("strong", "", "What would help most: "), action(), `. ${advice.reason}`]);
  byId("advice").hidden = false;
});
