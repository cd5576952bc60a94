// The page Finish: tagging the whole text, correcting a tag from a match, and the downloads.

// Resolves once the server has all that this browser has been told.
const allSaved = () => new Promise(function check(resolve) {
  if (labelling.waiting().length) setTimeout(check, 100, resolve);
  else resolve();
});

function followTagging() {
  const section = byId("tagging"), button = byId("tag-text"), path = `${labelling.path}/corpus`;
  let status = JSON.parse(section.dataset.status), isStarting = false, refusal = null, nAsked = 0;

  function standing() {
    if (!status.run) return ["The text has not been tagged yet. Once it is, you can search it and download it here."];
    if (status.run !== section.dataset.run) return ["The text has been tagged anew. ", link(location.href.split("#")[0], "Show the new matches")];
    const size = `${counted(status.tokens, "token")} in ${counted(status.sentences, "sentence")}`;
    if (status.is_up_to_date && !labelling.waiting().length) return [`${size} are tagged, by a tagger that has all the labels.`];
    return [element("strong", "", "Out of date."), " Your corrections show already, but the text was tagged before the tagger had the latest labels."];
  }

  function show() {
    const parts = standing(), step = status.step ?? (isStarting && "training");
    const share = status.progress ? ` ${Math.round(100 * status.progress.done)}%` : "";
    fillIfChanged(byId("standing"), parts.map((part) => part.textContent ?? part), () => parts);
    byId("step").textContent = { training: "Retraining with all the labels…", tagging: `Tagging…${share}` }[step] ?? "";
    if (button) button.disabled = Boolean(step);
    const problem = refusal ?? status.problem;
    byId("problem").hidden = !problem;
    byId("problem").textContent = `The text could not be tagged: ${problem}`;
  }

  async function ask(body) {
    const number = ++nAsked, reply = await request(path, body);
    if (number !== nAsked) return;
    status = reply;
    if (status.step) refusal = null; // it was only the reply that was lost
    const isInUse = byId("concordance") || byId("pattern")?.value;
    if ((status.run ?? "") !== section.dataset.run && !isInUse) location.reload();
    show();
  }

  async function keepAsking() {
    if (!isStarting) await ask().catch(() => {});
    setTimeout(keepAsking, status.step ? POLL_MS / 4 : POLL_MS);
  }

  button?.addEventListener("click", async () => {
    [isStarting, refusal] = [true, null];
    show();
    await allSaved();
    await ask({}).catch((error) => (refusal = error.message));
    isStarting = false;
    show();
  });
  byId("downloads")?.addEventListener("click", async (event) => {
    if (!event.target.href || !labelling.waiting().length) return;
    event.preventDefault();
    await allSaved();
    location.href = event.target.href;
  });

  let records = labelling.state.records;
  labelling.onState((state) => {
    if (state.records !== records && !isStarting) ask().catch(() => {});
    records = state.records;
    show();
  });
  show();
  keepAsking();
}

// Each tag that is given is stored at once, as a label of that one token.
function correctMatches() {
  const { dialog, view } = concordance, said = byId("said"), saving = byId("saving"), pad = tagPad(onTag);
  const pageVersion = labelling.state.tags_version; // of the names that the matches came with
  const changes = []; // {id, tokens, position, before}
  const chosen = () => concordance.open.tokens[view.chosen];
  const lastHere = () => changes.findLast(({ tokens }) => tokens === concordance.open.tokens);

  function show() {
    view.refresh();
    concordance.showTags();
    pad.show(chosen()?.tag);
    knownFeatures.suggest(chosen()?.tag);
    byId("undo").disabled = !lastHere();
  }

  function change(position, changed) {
    const { tokens } = concordance.open, token = tokens[position], before = { version: pageVersion, ...token };
    Object.assign(token, { ...before, ...changed, isMarked: true });
    const record = { sentence: tokens.map(({ form }) => form), position, tags: [token.tag], tags_version: token.version };
    if (tokens.some(({ typed }) => typed)) record.typed = tokens.map(({ typed }) => typed);
    if ("lemma" in changed) record.lemmas = [changed.lemma];
    if ("features" in changed) record.features = [changed.features === "_" ? "" : changed.features];
    changes.push({ id: labelling.send(record).id, tokens, position, before });
    said.replaceChildren(isolated(token.form), " is ", isolated(token.tag), " in this sentence.");
    show();
  }

  function onTag({ tag }, event) {
    view.finishTyping();
    if (event.type === "click" && event.timeStamp - concordance.openedAt < GLANCE_MS) {
      return said.replaceChildren("This sentence has only just come. Press ", isolated(tag), " again if you meant it.");
    }
    const named = { tag, version: labelling.state.tags_version };
    if (tag !== chosen().tag) change(view.chosen, { ...named, features: null });
    else if (!chosen().isMarked) change(view.chosen, named);
    view.choose(view.chosen);
  }

  function undo() {
    view.finishTyping();
    const last = lastHere();
    if (!last) return said.replaceChildren("There is nothing to undo in this sentence. Older labels are under Labels.");
    changes.splice(changes.indexOf(last), 1);
    labelling.send({ undoes: last.id });
    Object.assign(last.tokens[last.position], last.before);
    view.choose(last.position);
    said.replaceChildren("Undone: your change to ", isolated(last.before.form));
    show();
  }

  concordance.longestTag = longestTag();
  view.onType = (position, field, value) => change(position, { [field]: value });
  view.onChoose = (position, mistake) => {
    concordance.open.tokens.forEach(knownFeatures.note);
    said.replaceChildren(...(mistake ? [mistake] : [view.inContext(), ": give it its right tag, or choose another word."]));
    dialog.append(saving); // which would lie behind it
    show();
    if (!byId("tag-pad").style.height) pad.fixHeight();
  };
  byId("undo").addEventListener("click", undo);
  dialog.addEventListener("close", () => byId("labelling").append(saving));
  document.addEventListener("keydown", (event) => {
    if (!dialog.open || event.target.matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Backspace") event.repeat || undo();
    else if (!pad.takeKey(event)) return;
    event.preventDefault();
  });
}

// The server put the labels into the matches. A page that Back shows, or that overtook a
// correction on its way, may lack some.
function keepMatchesTrue() {
  const known = labelling.state.records;
  async function reloadIfBehind() {
    await allSaved();
    await labelling.poll();
    if (labelling.state.records !== known && !concordance.dialog.open) location.reload();
  }
  const isFromHistory = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (isFromHistory || labelling.waiting().length) reloadIfBehind().catch(() => {});
  addEventListener("pageshow", ({ persisted }) => persisted && reloadIfBehind().catch(() => {}));
}

followTagging();
if (concordance) keepMatchesTrue();
if (concordance && labelling.isWritable) correctMatches();
