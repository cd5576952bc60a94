// The page Labels: finding labels, and changing or removing one. Nothing is saved until Save is pressed.
function listLabels() {
  const [search, list, editor, outcome] = ["search", "list", "editor", "outcome"].map(byId);
  const fields = search.elements, asked = new URLSearchParams(location.search);
  const A_PAGE = 50;
  let offset = 0, nRequests = 0, recordsListed = null, typing = null;
  let edited = null, chosen = []; // {word} or {sentence, position}, and the numbers of its tags

  function editButton(label, ...children) {
    const button = Object.assign(element("button", "", ...children), { type: "button" });
    button.addEventListener("click", () => edit(label));
    return button;
  }

  const origin = (row) => (row.is_earlier ? element("small", "", "from an earlier file") : "");
  const wordItem = (row) => element("li", "", editButton(row, isolated(row.word), element("small", "", isolated(row.tags.join(" ") || "skipped"))), origin(row));

  function sentenceItem(row) {
    const token = (form, position) => {
      const tags = row.tags[position] ? [row.tags[position]] : [];
      return editButton({ sentence: row.sentence, position, tags }, isolated(form), element("small", "", isolated(tags[0] ?? "–")));
    };
    const isRightToLeft = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u.test(row.sentence.join(""));
    const tokens = Object.assign(element("p", "tokens", ...row.sentence.map(token)), { dir: isRightToLeft ? "rtl" : "ltr" });
    return element("li", "sentence", tokens, origin(row) || element("small", "", row.is_confirmed ? "confirmed" : "some tags corrected"));
  }

  async function load() {
    const query = new URLSearchParams(new FormData(search)), number = ++nRequests, of = fields.of.value;
    history.replaceState(null, "", `?${query}`);
    recordsListed = labelling.state.records;
    const { labels, found, problem } = await request(`${labelling.path}/labels?${query}&offset=${offset}`).catch((error) => {
      recordsListed = null; // so it is tried again
      return { problem: error.message };
    });
    if (number !== nRequests) return;
    Object.assign(byId("unread"), { hidden: !problem, textContent: `Some labels cannot be shown: ${problem}` });
    if (!labels) return;
    if (offset && !labels.length) return turnTo(0);
    for (const [kind, n] of Object.entries(found)) byId(`n-${kind}`).textContent = n.toLocaleString("en");
    const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
    fillIfChanged(list, labels, () => labels.map(of === "sentences" ? sentenceItem : wordItem));
    list.querySelectorAll("button")[focused]?.focus();
    byId("range").textContent = !labels.length ? "Nothing was found." : found[of] > A_PAGE ? `${offset + 1} to ${offset + labels.length}` : "";
    byId("newer").hidden = byId("older").hidden = found[of] <= A_PAGE;
    byId("newer").disabled = !offset;
    byId("older").disabled = offset + A_PAGE >= found[of];
    const typed = fields.q.value.trim(), isListed = labels.some((row) => row.word?.toLowerCase() === typed.toLowerCase());
    byId("new-word").hidden = !typed || isListed || of !== "words" || !labelling.isWritable;
    byId("new-word").replaceChildren("Label the word ", isolated(typed));
  }

  function turnTo(first) {
    offset = first;
    load();
  }

  function showChoice() {
    const { tags } = labelling.state;
    chosen = chosen.filter((number) => tags.some((tag) => tag.number === number));
    fillIfChanged(byId("choices"), tags, () => tags.map(tagButton));
    for (const button of byId("choices").children) button.ariaPressed = chosen.includes(Number(button.dataset.number));
    byId("save").disabled = !labelling.isWritable || !chosen.length;
  }

  function edit(label) {
    const { word, sentence, position, tags, marked } = (edited = label);
    chosen = tags.map((name) => labelling.state.tags.find(({ tag }) => tag === name)?.number);
    byId("edited").replaceChildren(isolated(word ?? sentence[position]));
    byId("many").checked = tags.length > 1;
    byId("many").parentElement.hidden = !word;
    byId("remove").disabled = !labelling.isWritable || !tags.length;
    byId("remove-sentence").hidden = !sentence || !labelling.isWritable;
    const showExamples = (found) => label === edited && byId("examples").replaceChildren(...(found.length ? found.map(exampleItem) : [element("li", "quiet", "No example was found in the text.")]));
    byId("examples").replaceChildren();
    if (sentence) showExamples([[sentence.slice(0, position).map((form) => `${form} `).join(""), sentence[position], ["", ...sentence.slice(position + 1)].join(" ")]]);
    else if (marked) showExamples(marked);
    else lookUpWord(word).then((found) => showExamples(found.marked), (error) => showExamples([[error.message, "", ""]]));
    showChoice();
    editor.showModal();
    byId("edited").focus();
  }

  function choose(number, event) {
    const isOneOfSeveral = edited.word && (byId("many").checked || event.shiftKey);
    chosen = !isOneOfSeveral ? [number] : chosen.includes(number) ? chosen.filter((other) => other !== number) : [...chosen, number];
    showChoice();
  }

  function store(fields, told) {
    const { word, sentence, position } = edited, { id } = labelling.send({ word, sentence, position, ...fields });
    const undo = element("button", "plain", "Undo");
    undo.addEventListener("click", () => {
      labelling.send({ undoes: id });
      outcome.replaceChildren("Undone.");
    });
    outcome.replaceChildren(isolated(word ?? sentence[position]), ": ", isolated(told), ". ", undo);
    editor.close();
  }

  const actions = {
    save() {
      const tags = chosen.map((number) => labelling.state.tags.find((tag) => tag.number === number).tag);
      store({ tags, overrides: Boolean(edited.word) }, tags.join(" "));
    },
    remove: () => store({ removes: true }, "its label is removed"),
    "remove-sentence": () => store({ removes: true, position: undefined }, "its sentence is removed"),
    cancel: () => editor.close(),
  };

  editor.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button?.dataset.number) choose(Number(button.dataset.number), event);
    else actions[button?.id]?.();
    if (event.detail && editor.open) byId("edited").focus(); // so that Enter saves
  });
  editor.addEventListener("keydown", (event) => {
    const tag = tagOfKey(event);
    if (tag) choose(tag.number, event);
    if (event.key !== "Enter" || event.repeat || event.target.matches("button")) return;
    event.preventDefault();
    byId("save").click();
  });

  // The word is folded as the text's words are, and may have a label already under that spelling.
  byId("new-word").addEventListener("click", () => attempt(outcome, async () => edit(await lookUpWord(fields.q.value.trim()))));
  byId("newer").addEventListener("click", () => turnTo(offset - A_PAGE));
  byId("older").addEventListener("click", () => turnTo(offset + A_PAGE));
  search.addEventListener("submit", (event) => event.preventDefault());
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(turnTo, TYPING_MS, 0);
  });

  function show({ tags, records }) {
    const wanted = fields.tag.value || (fields.tag.options.length ? "" : asked.get("tag"));
    fillIfChanged(fields.tag, tags, () => [new Option("Any tag", ""), ...tags.map(({ tag }) => new Option(tag, tag, false, tag === wanted))]);
    if (editor.open) showChoice();
    if (records !== recordsListed) load();
  }

  fields.q.value = asked.get("q") ?? "";
  fields.of.value = asked.get("of") ?? "words";
  labelling.onState(show);
  show(labelling.state);
}

listLabels();
