// The page Sentences. It moves on at once, while the outbox sends the answer. Only the person takes
// a sentence off the screen, or changes its tags.

// A sentence is {id, tokens, edits}. A token has its tag's `number`, and an edit has the `position`
// of a token and what the token was `before`.
const sentences = (() => {
  const [bench, box, said, idle] = ["bench", "sentence-tokens", "said", "idle"].map(byId);
  const view = new SentenceView(box, { onChoose, onType: labelling.isWritable ? onType : null }), pad = tagPad(onTag);
  const draftKey = `sentences ${labelling.id}`, listeners = [];
  const answers = []; // {id, sentence} for each of this page's that stands
  let aside = []; // the sentences that an undoing or a reopening has pushed aside, the next one last
  let current = null, fields = [], shownAt = 0, hasSeenEnd = false;
  let offer = null; // the server's last
  let naming = { names: [], tags_version: -1 }; // each tag's name, by its number
  let leastRecords = 0; // an offer that has seen fewer does not know of this page's last answer

  const formsOf = (sentence) => sentence.tokens.map(({ form }) => form);
  const opening = (sentence) => isolated(formsOf(sentence).slice(0, 5).join(" ") + (sentence.tokens.length > 5 ? " …" : ""));
  const nameOf = (number) => naming.names[number] ?? labelling.state.tags.find((tag) => tag.number === number)?.tag;
  const isAtEnd = () => box.scrollTop + box.clientHeight >= box.scrollHeight - 8;
  const learnt = () => [byId("lemmas").checked && "lemma", byId("features").checked && "features"].filter(Boolean);

  function say(...parts) {
    said.classList.remove("urgent");
    said.replaceChildren(...parts);
  }

  function warn(...parts) {
    say(...parts);
    said.classList.add("urgent");
  }

  function nextSentence() {
    const next = offer?.sentences[0];
    return aside.pop() ?? (next ? { ...structuredClone(next), edits: [] } : null);
  }

  function present(sentence) {
    view.finishTyping();
    [current, fields, shownAt, hasSeenEnd] = [sentence, learnt(), performance.now(), false];
    [box.hidden, idle.hidden] = [!sentence, Boolean(sentence)];
    view.show(sentence?.tokens ?? [], fields, longestTag());
    show();
  }

  function whyNoSentence() {
    const { is_busy, is_due, problem } = labelling.state, words = link(`${root}${labelling.path}`, "Label some words first");
    if (!offer) return ["Loading…"];
    if (labelling.waiting().length) return ["More sentences come once your answers are saved."];
    if (!offer.has_tagger && labelling.state.words + labelling.state.sentences < 2 && !is_busy) return [words, ", so that there is a tagger whose sentences you can correct."];
    if (is_busy || ((is_due || offer.is_due) && labelling.isWritable)) return ["Looking for sentences, with a tagger that has your labels so far…"];
    if (problem) return ["No sentences could be found. The cause is given below."];
    return offer.has_tagger ? ["There are no more sentences to correct for now."] : [words, ". A tagger needs at least two different tags."];
  }

  function show() {
    const why = current ? [] : whyNoSentence();
    fillIfChanged(idle, why.map((part) => part.textContent ?? part), () => why);
    current?.tokens.forEach((token, position) => {
      token.tag = nameOf(token.number);
      const before = current.edits.find((edit) => edit.position === position)?.before ?? token;
      token.isMarked = ["number", "lemma", "features"].some((name) => before[name] !== token[name]);
      knownFeatures.note(token);
    });
    view.refresh();
    pad.show(current?.tokens[view.chosen]?.tag);
    knownFeatures.suggest(current?.tokens[view.chosen]?.tag);
    for (const id of ["undo", "skip", "confirm"]) byId(id).disabled = !labelling.isWritable;
  }

  function onChoose(position, mistake) {
    const { tag } = current.tokens[position], about = labelling.state.tags.find((it) => it.tag === tag)?.about;
    if (mistake) warn(mistake);
    else if (!box.querySelector("[aria-invalid]")) say(view.inContext(), ": ", isolated(tag ?? "no tag yet"), about ? " (" : "", isolated(about ?? ""), about ? ")" : "");
    show();
  }

  function edit(position, changes) {
    const { number, lemma, features } = current.tokens[position];
    current.edits.push({ position, before: { number, lemma, features } });
    Object.assign(current.tokens[position], changes);
    show();
  }

  function onType(position, field, value) {
    edit(position, { [field]: value });
  }

  // A new sentence has no chosen word, so no tag can reach it by accident.
  function onTag({ number, tag }) {
    view.finishTyping();
    const token = current?.tokens[view.chosen];
    if (!token) return warn(current ? "First choose the word that should be " : "There is no word yet to tag as ", isolated(tag), ".");
    const losesFeatures = nameOf(number) !== token.tag && fields.includes("features") && token.features;
    if (nameOf(number) !== token.tag) edit(view.chosen, { number, features: null });
    view.choose(view.chosen);
    say(isolated(token.form), " is ", isolated(token.tag), losesFeatures ? ". Its features went with the old tag." : ".");
  }

  function store(record) {
    const sent = labelling.send(record);
    sent.then(({ records }) => (leastRecords = records)).then(poll, poll).catch(() => {});
    return sent.id;
  }

  // With no `labels`, nothing is stored.
  function answer(labels, verb) {
    const id = labels && store({ sentence: formsOf(current), tags_version: naming.tags_version, ...labels });
    answers.push({ id, sentence: current });
    if (offer) offer.sentences = offer.sentences.filter((other) => other.id !== current.id);
    const answered = opening(current);
    present(nextSentence());
    say(`${verb}: `, answered);
  }

  // Says why, if the sentence cannot be answered yet.
  function canAnswer(action, event) {
    if (!current) warn(`There is no sentence to ${action} yet.`);
    else if (event.timeStamp - shownAt < GLANCE_MS) warn(`These words have only just come. Press again to ${action} the sentence.`);
    else return true;
  }

  const actions = {
    confirm(event) {
      if (!canAnswer("confirm", event)) return;
      const unreadable = view.finishTyping(), untagged = current.tokens.findIndex(({ tag }) => !tag);
      if (unreadable) return unreadable.focus(), warn(HOW_FEATURES_GO);
      if (untagged >= 0) return view.choose(untagged), warn("This word has no tag yet.");
      if (!hasSeenEnd && !isAtEnd()) {
        box.scrollBy(0, 0.8 * box.clientHeight);
        shownAt = performance.now();
        return warn("The sentence goes on. Confirm it once you have seen its end.");
      }
      const column = (name) => current.tokens.map((token) => token[name] ?? null);
      const labels = { tags: column("tag") };
      if (fields.includes("lemma")) labels.lemmas = column("lemma");
      if (fields.includes("features")) labels.features = column("features").map((cell) => (cell === "_" ? "" : cell));
      answer(labels, "Confirmed");
    },

    skip(event) {
      if (!canAnswer("skip", event)) return;
      if (current.isReopened) answer(null, "Left as it was");
      else answer({ tags: [] }, "Skipped");
    },

    // First the changes to this sentence, and then the last answer, whose sentence comes back.
    undo(event) {
      view.finishTyping();
      if (event.detail > 1 && event.timeStamp - shownAt < GLANCE_MS) return;
      if (current?.edits.length) {
        const { position, before } = current.edits.pop();
        Object.assign(current.tokens[position], before);
        show();
        view.choose(position);
        return say("Undone: your change to ", isolated(current.tokens[position].form));
      }
      if (!answers.length) return warn("There is nothing more to undo. Earlier sentences can be reopened below.");
      const { id, sentence } = answers.pop();
      if (id) store({ undoes: id });
      interrupt(sentence);
      say("Undone. This sentence is back, as you left it.");
    },
  };

  function interrupt(sentence) {
    view.finishTyping();
    aside = [...aside, current].filter((other) => other && other.id !== sentence.id);
    present(sentence);
  }

  const learnNames = ({ names, tags_version }) => tags_version >= naming.tags_version && (naming = { names, tags_version });

  async function reopen(answer) {
    const reply = await request(`${labelling.path}/sentences/${encodeURIComponent(answer)}`).catch((error) => warn(error.message));
    scrollTo(0, 0);
    if (!reply) return;
    learnNames(reply);
    interrupt({ ...reply.sentence, edits: [], isReopened: true });
    say("Reopened. Confirm it to store your changes, or skip it to leave it as it was.");
  }

  async function poll() {
    const showing = current?.id ?? "", who = labelling.isWritable ? labeller() : "";
    const reply = await request(`${labelling.path}/sentences?labeller=${who}&showing=${showing}`);
    if (reply.records < Math.max(leastRecords, offer?.records ?? 0)) return;
    const waiting = new Set(labelling.waiting().map(({ sentence }) => JSON.stringify(sentence)));
    offer = { ...reply, sentences: reply.sentences.filter((it) => !waiting.has(JSON.stringify(formsOf(it)))) };
    learnNames(reply);
    if (reply.is_answered && showing === current?.id && !current.isReopened && !current.isTaken && !labelling.waiting().length) {
      current.isTaken = true;
      warn("Somebody has answered this sentence meanwhile. Skip it to keep their tags.");
    }
    const next = !current && nextSentence();
    if (next) present(next);
    if (next && !said.textContent) say("Choose a word whose tag is wrong, or confirm the sentence.");
    show();
    listeners.forEach((listener) => listener(offer));
    if (reply.is_due && labelling.isWritable) await labelling.retrain();
  }

  async function keepPolling() {
    await poll().catch((error) => error.status && !current && idle.replaceChildren(element("span", "error", error.message)));
    setTimeout(keepPolling, POLL_MS);
  }

  bench.addEventListener("click", (event) => {
    const button = event.target.closest(".moves button");
    if (!button) return;
    if (event.detail) button.blur(); // or else Space or Enter would press it again
    actions[button.id](event);
  });
  box.addEventListener("scroll", () => (hasSeenEnd ||= isAtEnd()));

  document.addEventListener("keydown", (event) => {
    const { key, target } = event, action = { Enter: "confirm", " ": "skip", Backspace: "undo" }[key];
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox])")) return;
    if (action && action !== "undo" && target.matches("a, button, input") && !box.contains(target)) return;
    const { top, height } = (current ? box : idle).getBoundingClientRect();
    if (top < -height / 2) { // it has been scrolled out of sight, where Space and the arrows go on scrolling
      if (key === " " || !(action || tagOfKey(event))) return;
      scrollTo(0, 0);
      warn("The sentence was out of sight. Press the key again if you meant it.");
    } else if (action && labelling.isWritable) {
      if (!event.repeat) actions[action](event);
    } else if (!view.move(key) && !(labelling.isWritable && pad.takeKey(event))) {
      return;
    }
    event.preventDefault();
  });

  for (const id of ["lemmas", "features"]) {
    byId(id).addEventListener("change", ({ target }) => {
      labelling.send({ [id]: target.checked }, "settings");
      target.blur();
      present(current);
      scrollTo(0, 0);
    });
  }

  labelling.onState((state) => {
    if (!labelling.waiting().length) for (const id of ["lemmas", "features"]) byId(id).checked = state[id];
    byId("problem").hidden = !state.problem;
    byId("problem").textContent = `The last retraining failed: ${state.problem}`;
    show();
  });

  // The buttons end where the screen does. A phone's keyboard changes only the height, and is ignored.
  let fittedWidth;
  function fitScreen() {
    if (fittedWidth === innerWidth) return;
    fittedWidth = innerWidth;
    bench.style.height = `${Math.min(Math.max(innerHeight - bench.getBoundingClientRect().top - scrollY - 6, 380), 720)}px`;
    pad.fixHeight();
  }

  // Changes that are not confirmed yet wait in the tab's storage while the page is out of sight.
  function keepDrafts() {
    view.finishTyping();
    const drafts = [...aside, current].filter((it) => it && (it.edits.length || it.isReopened));
    sessionStorage.setItem(draftKey, JSON.stringify({ drafts, naming }));
  }

  // After Back too, since another page of this tab may have gone on with the sentence.
  function resume() {
    const kept = JSON.parse(sessionStorage.getItem(draftKey));
    sessionStorage.removeItem(draftKey);
    if (kept) learnNames(kept.naming);
    [aside, offer] = [kept?.drafts ?? [], null];
    present(nextSentence());
    say(current ? "You have not confirmed this sentence yet." : "");
  }

  addEventListener("resize", fitScreen);
  addEventListener("pagehide", keepDrafts);
  document.addEventListener("freeze", keepDrafts); // after which a phone may close the tab unasked
  addEventListener("pageshow", ({ persisted }) => persisted && (resume(), poll().catch(() => {})));
  resume();
  fitScreen();
  const asked = new URLSearchParams(location.search).get("open");
  if (asked) history.replaceState(null, "", location.pathname);
  (asked ? reopen(asked) : Promise.resolve()).then(keepPolling);
  return { reopen, onOffer: (listener) => listeners.push(listener) };
})();
