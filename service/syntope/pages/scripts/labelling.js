// The labelling page. It moves on to the next word only once the server has stored the answer.
const POLL_MS = 2000;

function label() {
  const path = `labels/${byId("labelling").dataset.id}`, isWritable = "writable" in byId("labelling").dataset;
  const [saved, several] = ["saved", "several"].map(byId);
  const chosen = new Set(); // the tags so far of a word that has several
  let state = null, nAnswersSent = 0, isUndoWaiting = false;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const question = () => state?.questions[0];

  // An example's tokens are parted by spaces, and are not folded as the word may be.
  function example(text, word) {
    const folded = (part) => part.toLowerCase().replace(/[’ʼ]/g, "'");
    const found = [...text.matchAll(/\S+/g)].find(([token]) => folded(token) === folded(word));
    const plain = (part) => part.replace(CONTROLS, spelt);
    const parts = found
      ? [plain(text.slice(0, found.index)), element("mark", "", plain(found[0])), plain(text.slice(found.index + found[0].length))]
      : [plain(text)];
    return Object.assign(element("li", "", ...parts), { dir: "auto" });
  }

  function showQuestion() {
    const asked = question();
    const idle = state.is_busy || state.is_due ? "Looking for questions…" : "There are no more questions for now.";
    byId("asked").replaceChildren(asked ? isolated(asked.word) : "");
    byId("about").textContent = !asked ? idle : asked.overrides ? "Give its right tag, or skip it to take its label away." : `${counted(asked.count, "time")} in the corpus`;
    byId("uses").replaceChildren(...(asked?.examples ?? []).map((text) => example(text, asked.word)));
    chosen.clear();
  }

  function showTags() {
    const buttons = state.tags.map(({ tag, key }) => {
      const button = element("button", tag === question()?.suggested ? "suggested" : "", key ? element("kbd", "", key) : "", " ", isolated(tag));
      button.ariaPressed = chosen.has(tag);
      button.disabled = !isWritable || !question();
      button.dataset.tag = tag;
      return button;
    });
    update(byId("tags"), Object.assign(element("p", "", ...buttons), { id: "tags" }));
    byId("confirm").disabled = !chosen.size;
    byId("skip").disabled = !isWritable || !question();
    byId("undo").disabled = !isWritable || !state.recent.length;
  }

  const described = ({ word, sentence, position, tags }) => [isolated(word ?? sentence[position]), ": ", isolated(tags.join(" ") || "skipped")];

  function showProgress() {
    const rounds = state.estimates.map((m) => {
      const isKnown = typeof m.estimated_accuracy === "number" && !m.estimate_is_doubtful;
      const range = isKnown ? `${percent(m.estimated_accuracy_low)} to ${percent(m.estimated_accuracy_high)}` : (m.no_estimate_reason ?? "");
      const bar = Object.assign(element("progress"), { value: m.estimated_accuracy ?? 0 });
      const estimate = isKnown ? element("span", "", bar, ` ${percent(m.estimated_accuracy)}`) : "none";
      return [m.labelled_words ?? 0, estimate, range, link(`${root}runs/${m.run}`, "try it")];
    });
    const estimates = rounds.length ? table(["words", "estimated accuracy", "likely range", "tagger"], rounds.reverse()) : "";
    update(byId("estimates"), Object.assign(element("div", "scroll", estimates), { id: "estimates" }));
    byId("tally").textContent = `${counted(state.words, "word")} labelled, ${state.skipped} skipped, ${counted(state.sentences, "sentence")} corrected.`;
    byId("training").textContent = state.is_busy ? "Retraining. You can go on labelling." : `${counted(state.new_answers, "answer")} since the last retraining.`;
    byId("retrain").disabled = !isWritable || state.is_busy;
    byId("problem").hidden = !state.problem;
    byId("problem").textContent = `The last retraining failed: ${state.problem}`;
    const warnings = state.warnings.map((text) => element("p", "warning", text));
    update(byId("warnings"), Object.assign(element("div", "", ...warnings), { id: "warnings" }));
    const labels = state.labels.map(([word, tags]) => {
      const button = element("button", "", ...described({ word, tags }));
      button.dataset.word = word;
      return button;
    });
    update(byId("all"), Object.assign(element("p", "actions", ...labels), { id: "all" }));
    byId("recent").replaceChildren(...state.recent.map((answer) => element("li", "", ...described(answer))));
  }

  function show(now) {
    const before = question();
    state = now;
    if (!before || before.word !== question()?.word || before.overrides !== question().overrides) showQuestion();
    showTags();
    showProgress();
  }

  const retrain = () => send(`${path}/rounds`, {});

  async function store(answer, acknowledgement) {
    const last = state.recent[0]?.id;
    isUndoWaiting = false;
    await attempt(saved, async () => {
      nAnswersSent += 1;
      const now = await request(`${path}/answers`, { id: newId(), labeller: labeller(), ...answer }).catch((error) => {
        throw new Error(`Not saved. ${error.message}`);
      });
      several.checked = false;
      show(now);
      saved.replaceChildren(element("p", "", ...acknowledgement));
    });
    if (isUndoWaiting && state.recent[0]?.id !== last) actions.undo();
  }

  function answer(tags) {
    const given = { word: question()?.word, tags, overrides: question()?.overrides };
    if (given.word) store(given, ["Saved. ", ...described(given)]);
  }

  function choose(tag, isOneOfSeveral) {
    if (!isOneOfSeveral) return answer([...new Set([...chosen, tag])]);
    if (!chosen.delete(tag)) chosen.add(tag);
    showTags();
  }

  function askAgain(button) {
    show({ ...state, questions: [{ word: button.dataset.word, examples: [], overrides: true }] });
    button.blur();
    scrollTo(0, 0);
  }

  const actions = {
    confirm: () => chosen.size && answer([...chosen]),
    skip: () => answer([]),
    undo: () => state.recent.length && store({ undoes: state.recent[0].id }, ["Undone. ", ...described(state.recent[0])]),
    retrain: () => attempt(saved, async () => retrain().then(poll)),
  };
  const isReady = () => isWritable && state && saved.ariaBusy !== "true";

  byId("labelling").addEventListener("click", (event) => {
    const button = event.target.closest("button, input");
    if (!button || !isReady()) return;
    if (event.detail) button.blur(); // or else Space, which skips, would press it again
    if (button.dataset.tag) choose(button.dataset.tag, several.checked || event.shiftKey);
    else if (button.dataset.word) askAgain(button);
    else actions[button.id]?.();
  });

  document.addEventListener("keydown", (event) => {
    // While an answer is being saved, any other key would be for a word that nobody has seen.
    if (event.key === "Backspace" && !event.repeat) isUndoWaiting = true;
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || !isReady()) return;
    const action = { Enter: "confirm", " ": "skip", Backspace: "undo" }[event.key];
    if (action && action !== "undo" && event.target.matches("a, button, input, summary")) return;
    // On a keyboard for another script, a key counts by its place.
    const typed = /^[a-z0-9]$/i.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
    const tag = state.tags.find(({ key }) => key === typed.toLowerCase())?.tag;
    if (!action && !tag) return;
    event.preventDefault();
    if (action) actions[action]();
    else if (question()) choose(tag, several.checked || event.shiftKey);
  });

  async function poll() {
    const nBefore = nAnswersSent, wasSaving = saved.ariaBusy === "true";
    const now = await request(`${path}?labeller=${isWritable ? labeller() : ""}`);
    // Only an answer takes a word off the screen, or a key meant for it would label the next.
    if (question()) now.questions[0] = question();
    if (!wasSaving && nBefore === nAnswersSent) show(now); // otherwise it may be out of date
    if (now.is_due && isWritable) await retrain();
  }

  async function keepPolling() {
    byId("offline").hidden = await poll().then(() => true, () => false);
    setTimeout(keepPolling, POLL_MS);
  }
  keepPolling();
}

if (byId("labelling")) label();
