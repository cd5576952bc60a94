// The page Words. It moves on at once, while the outbox sends the answer.
// Nobody reads a word and chooses its tag faster than this. Anything sooner is a finger on two keys,
// or a double click, for which systems allow half a second. So the person has to confirm it.
const READING_MS = { keydown: 250, click: 500 };
const NOT_YET = "The first word is still on its way.";

function askWords() {
  const isAskingSkipped = byId("labelling").dataset.asking === "skipped";
  const [said, several] = ["said", "several"].map(byId);
  const tags = new Map(); // by number. One that is merged meanwhile keeps its button, so that none moves
  const seen = new Map(); // the questions that have been on screen, by word
  const returned = []; // questions that an undoing has pushed aside, the next one last
  let question = null, shownAt = 0, chosen = [], tooSoon = null; // the last two hold tags' numbers
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const described = ({ word, tags }) => [element("strong", "", isolated(word)), " → ", isolated(tags.join(" ") || "skipped")];
  const say = (...parts) => Object.assign(said, { className: "" }).replaceChildren(...parts);

  // This tab's answers on this page that stand, newest first, whether they are saved yet or not.
  function ownAnswers() {
    const waiting = labelling.waiting().reverse(), undone = new Set(waiting.map((record) => record.undoes));
    const byOwnId = new Map([...waiting, ...labelling.state.recent].map((answer) => [answer.id, answer]));
    return [...byOwnId.values()].filter((it) => it.word && it.labeller === labeller() && !it.overrides && !it.removes && !undone.has(it.id));
  }

  function nextQuestion() {
    const answered = new Set(labelling.waiting().map((record) => record.word));
    const isOpen = ({ word }) => !answered.has(word) && !(isAskingSkipped && seen.has(word));
    return returned.pop() ?? labelling.state.questions.find(isOpen) ?? null;
  }

  function ask(next) {
    [question, shownAt, chosen, tooSoon, several.checked] = [next, performance.now(), [], null, false];
    byId("asked").replaceChildren(next ? isolated(next.word) : "");
    byId("uses").replaceChildren(...(next?.marked ?? []).map(exampleItem));
    byId("question").scrollTop = 0;
    if (!next) return;
    seen.set(next.word, next);
    const showFound = ({ marked }) => question === next && byId("uses").replaceChildren(...marked.map(exampleItem));
    if (!next.marked?.length) lookUpWord(next.word).then(showFound, () => {});
  }

  function whyNoWord() {
    const { is_busy, is_due, problem } = labelling.state;
    if (labelling.waiting().length) return "More words come once your answers are saved.";
    if (isAskingSkipped) return "There are no more skipped words.";
    if (is_busy || (is_due && labelling.isWritable)) return "Looking for words to ask about…";
    return problem ? "No words could be found. The cause is given below." : "There are no more words to ask about for now.";
  }

  const meaningItem = ({ tag, about }) => element("li", "", element("strong", "", isolated(tag)), " ", isolated(about));

  function showButtons() {
    for (const tag of tags.values()) Object.assign(tag, { isGone: true });
    for (const tag of labelling.state.tags) tags.set(tag.number, { ...tag });
    const shown = [...tags.values()].map((tag) => (tag.isGone ? { ...tag, about: "merged or removed" } : tag));
    for (const [at, tag] of shown.entries()) {
      // A button is changed and never replaced, or a tap that has begun on it would be lost.
      const button = byId("tags").children[at] ?? byId("tags").appendChild(tagButton(tag));
      fillIfChanged(button, tag, () => tagButton(tag).childNodes);
      [button.dataset.tag, button.title] = [tag.tag, tag.about];
      button.ariaPressed = chosen.includes(tag.number) || tag.number === tooSoon;
      button.disabled = !labelling.isWritable;
      button.classList.toggle("suggested", button.dataset.tag === question?.suggested);
    }
    fillIfChanged(byId("meanings"), labelling.state.tags, () => labelling.state.tags.filter(({ about }) => about).map(meaningItem));
    byId("confirm").disabled = !chosen.length && tooSoon === null;
    byId("skip").disabled = several.disabled = !labelling.isWritable;
    byId("undo").disabled = !labelling.isWritable || !ownAnswers().length;
  }

  const hasEstimate = (metrics) => typeof metrics.estimated_accuracy === "number" && !metrics.estimate_is_doubtful;

  function estimateRow(metrics) {
    const [estimate, low, high] = [metrics.estimated_accuracy, metrics.estimated_accuracy_low, metrics.estimated_accuracy_high].map(percent);
    return [metrics.labelled_words ?? 0, ...(hasEstimate(metrics) ? [estimate, `${low} to ${high}`] : ["none", ""]), link(`${root}runs/${metrics.run}`, "try it")];
  }

  function showProgress() {
    const { estimates, warnings, problem, ...state } = labelling.state, answers = ownAnswers().slice(0, 8);
    const columns = ["words", "estimated accuracy", "likely range", "tagger"];
    fillIfChanged(byId("estimates"), estimates, () => (estimates.length ? [table(columns, estimates.map(estimateRow).reverse())] : []));
    fillIfChanged(byId("warnings"), warnings, () => warnings.map((text) => element("p", "warning", isolated(text))));
    fillIfChanged(byId("recent"), answers, () => answers.map((answer) => element("li", "", ...described(answer))));
    byId("tally").textContent = `${counted(state.words, "word")} labelled here, ${state.skipped} skipped, ${counted(state.sentences, "sentence")} corrected.`;
    byId("no-estimate").textContent = state.no_estimate ? `There is no estimate yet: ${state.no_estimate}.` : "";
    byId("take-up").hidden = !state.skipped || isAskingSkipped;
    byId("training").textContent = state.is_busy ? "Retraining. You can go on labelling." : state.new_answers ? "There are new labels since the last retraining." : "";
    byId("retrain").disabled = !labelling.isWritable || state.is_busy;
    byId("problem").hidden = !problem;
    byId("problem").textContent = `The last retraining failed: ${problem}`;
  }

  // Only the person takes a word off the screen, or a key meant for it would label the next.
  function show() {
    if (!question) ask(nextQuestion());
    byId("about").textContent = !question ? whyNoWord() : question.count ? `${counted(question.count, "time")} in the text` : "";
    showButtons();
    showProgress();
  }

  function answer(numbers) {
    const given = { word: question.word, tags: numbers.map((number) => tags.get(number).tag) };
    labelling.send(given);
    say("Last answer: ", ...described(given));
    ask(nextQuestion());
  }

  const hasBeenRead = (event) => event.timeStamp - shownAt >= READING_MS[event.type];

  // The time for reading begins anew, so that no key of a quick run of them lands on the word.
  function holdBack(event, ...why) {
    shownAt = event.timeStamp;
    say(...why);
    said.className = "urgent";
  }

  function choose({ number, tag }, event) {
    if (!question) return say("There is no word to give ", isolated(tag), " to yet.");
    if (several.checked || event.shiftKey) {
      chosen = chosen.includes(number) ? chosen.filter((other) => other !== number) : [...chosen, number];
      tooSoon = null;
    } else if (hasBeenRead(event)) {
      answer([...new Set([...chosen, number])]);
    } else {
      tooSoon = number;
      holdBack(event, isolated(tag), " came too soon for this word, and is not saved. Press Save, or another tag.");
    }
  }

  const actions = {
    confirm(event) {
      const numbers = [...new Set([...chosen, ...(tooSoon === null ? [] : [tooSoon])])];
      if (!numbers.length) say("Choose a tag first.");
      else if (hasBeenRead(event)) answer(numbers);
      else holdBack(event, "Save came too soon for this word. Press it again if you meant it.");
    },
    skip(event) {
      if (!question) say("There is no word to skip yet.");
      else if (hasBeenRead(event)) answer([]);
      else holdBack(event, "Skip came too soon for this word. Press it again if you meant it.");
    },
    undo(event) {
      const [last] = ownAnswers();
      if (!last) return say("There is nothing more to undo here. Older labels are under Labels.");
      if (event.detail > 1 && !hasBeenRead(event)) return;
      labelling.send({ undoes: last.id });
      say("Undone. ", ...described(last));
      if (question) returned.push(question);
      ask(seen.get(last.word) ?? { word: last.word });
    },
    retrain: () => attempt(said, () => labelling.retrain().then(labelling.poll)),
  };
  const isReady = () => labelling.isWritable && labelling.isLoaded;

  byId("words").addEventListener("click", (event) => {
    const control = event.target.closest("button, input");
    if (!control || !labelling.isWritable) return;
    if (!isReady()) return event.preventDefault(), say(NOT_YET);
    if (event.detail) control.blur(); // or else Space, which skips, would press it again
    if (control.dataset.number) choose(tags.get(Number(control.dataset.number)), event);
    else actions[control.id]?.(event);
    show();
  });

  document.addEventListener("keydown", (event) => {
    const action = { Enter: "confirm", " ": "skip", Backspace: "undo" }[event.key];
    if (action && action !== "undo" && event.target.matches("a, button, input, summary")) return;
    const tag = tagOfKey(event) ?? tagOfKey(event, [...tags.values()]);
    if (!(action || tag) || event.ctrlKey || event.metaKey || event.altKey || !labelling.isWritable) return;
    event.preventDefault();
    if (event.repeat) return;
    if (!isReady()) return say(NOT_YET);
    if (action) actions[action](event);
    else choose(tag, event);
    show();
  });

  // A page that Back restores has been out of sight, and its word may have been labelled since.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    labelling.isLoaded = false;
    returned.length = 0;
    ask(null);
  });
  byId("tags").style.setProperty("--tag-letters", Math.min(longestTag(), 12)); // once, so that no button moves
  labelling.onState(show);
}

askWords();
