// Below the sentence: the sentences so far, which can be reopened, and the words with a second tag.

function listSentences() {
  const [list, onlySkipped, newer, older] = ["done", "only-skipped", "newer", "older"].map(byId);
  let offsets = [0], following = null, asked = null;

  function item({ sentence, kind, answer }) {
    const button = element("button", "", "Reopen"), text = element("span", "", wordList(sentence));
    text.dir = directionOf(sentence);
    button.addEventListener("click", () => (button.blur(), sentences.reopen(answer)));
    return element("li", "", text, element("span", "quiet", kind), button);
  }

  async function load() {
    const query = `skipped=${onlySkipped.checked}&offset=${offsets.at(-1)}`, key = `${query} ${labelling.state.records}`;
    if (asked === key) return;
    asked = key;
    const page = await request(`${labelling.path}/sentences/done?${query}`).catch(() => (asked = null));
    if (asked !== key) return;
    fillIfChanged(list, page.sentences, () => page.sentences.map(item));
    following = page.next;
    [newer.disabled, older.disabled] = [offsets.length === 1, following === null];
    newer.parentElement.hidden = newer.disabled && older.disabled;
    byId("tally").textContent = `${labelling.state.confirmed.toLocaleString("en")} confirmed, ${page.skipped.toLocaleString("en")} skipped.`;
  }

  onlySkipped.addEventListener("change", () => ((offsets = [0]), load()));
  newer.addEventListener("click", () => (offsets.length > 1 && offsets.pop(), load()));
  older.addEventListener("click", () => (following > offsets.at(-1) && offsets.push(following), load()));
  labelling.onState(load);
}

// One word at a time, which stays until it is answered.
function askSecondTags() {
  const [place, said, yes, no, undo] = ["second-question", "second-said", "has-second", "has-one", "second-undo"].map(byId);
  const answers = []; // {id, question}
  let questions = [], question = null, shownAt = 0;

  function ask(next) {
    [question, shownAt] = [next, performance.now()];
    [yes.disabled, no.disabled, undo.disabled] = [!next || !labelling.isWritable, !next || !labelling.isWritable, !answers.length];
    if (!next) return place.replaceChildren(element("p", "quiet", "No word seems to lack one for now."));
    const asked = element("p", "", element("strong", "", isolated(next.word)), " is labelled ", isolated(next.tag), ". Can it also be ", isolated(next.second), ", as it may be here?");
    place.replaceChildren(asked, element("ul", "examples", ...next.marked.map(exampleItem)));
  }

  const askNext = () => ask(questions.find(({ word }) => !answers.some((it) => it.question.word === word)) ?? null);

  function answer(hasBoth, event) {
    if (event.timeStamp - shownAt < GLANCE_MS) return said.replaceChildren("This word has only just come. Press again if you meant it.");
    const { word, tag, second, tags_version } = question, tags = hasBoth ? [tag, second] : [tag];
    answers.push({ id: labelling.send({ word, tags, overrides: true, tags_version }).id, question });
    said.replaceChildren(isolated(word), ": ", isolated(tags.join(" ")));
    askNext();
  }

  yes.addEventListener("click", (event) => answer(true, event));
  no.addEventListener("click", (event) => answer(false, event));
  undo.addEventListener("click", () => {
    const last = answers.pop();
    labelling.send({ undoes: last.id });
    said.replaceChildren("Undone.");
    ask(last.question);
  });
  sentences.onOffer(({ second_tags, tags_version }) => {
    questions = second_tags.map((each) => ({ ...each, tags_version }));
    if (!question) askNext();
  });
}

listSentences();
askSecondTags();
