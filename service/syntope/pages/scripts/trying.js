// On a run's page: tagging a sentence, and correcting its tags.
function trySentences() {
  const [form, box, tagged, corrected] = ["trying", "sentence", "tagged", "corrected"].map(byId);
  const run = form.dataset.run, offered = JSON.parse(form.dataset.tags); // null if it cannot be corrected
  const names = new Map(offered?.names);
  let opening = null; // a promise of the labelling's id and outbox. Corrections wait for it in order

  async function openLabelling() {
    const { labelling } = await request("labels", { run }).catch((error) => {
      opening = null;
      throw error;
    });
    const showTrouble = () => outbox.trouble && corrected.replaceChildren(element("p", "warning", `Kept in this browser, to be sent again. ${outbox.trouble}`));
    const outbox = openOutbox(labelling, showTrouble, "?asking=nothing");
    return { labelling, outbox };
  }

  async function correct(sentence, position, choice) {
    const tag = choice.value, before = choice.dataset.saved;
    if (tag === before) return;
    choice.dataset.saved = tag;
    try {
      const { labelling, outbox } = await (opening ??= openLabelling());
      await outbox.send({ sentence, position, tags: [tag], tags_version: offered.tags_version });
      choice.parentElement.classList.add("changed");
      choice.nextSibling.textContent = "your label";
      const next = link(`${root}labels/${labelling}`, "Retrain, or go on labelling");
      corrected.replaceChildren(element("p", "", "Saved: ", isolated(sentence[position]), " is ", isolated(tag), " in this sentence. To change the word everywhere, label the word. ", next));
    } catch (error) {
      choice.value = choice.dataset.saved = before;
      corrected.replaceChildren(element("p", "error", `Not saved. ${error.message}`));
    }
  }

  // Keys pass through other tags on the way to the right one, so that is saved by Enter, or on leaving.
  function listOfTags(word, tag, save) {
    const choice = element("select", "", ...offered.tags.map((each) => new Option(each, each)));
    let isByKeys = false;
    choice.value = choice.dataset.saved = tag;
    choice.ariaLabel = `The tag of ${word}`;
    choice.addEventListener("pointerdown", () => (isByKeys = false));
    choice.addEventListener("keydown", (event) => {
      isByKeys = event.key !== "Enter";
      if (isByKeys || choice.value === choice.dataset.saved) return;
      event.preventDefault();
      save(choice);
    });
    choice.addEventListener("change", () => (isByKeys ? corrected.replaceChildren(element("p", "", "Press Enter to save this tag.")) : save(choice)));
    choice.addEventListener("blur", () => save(choice));
    return choice;
  }

  function token({ form: word, tag, probability }, position, tokens) {
    const save = (choice) => correct(tokens.map((each) => each.form), position, choice);
    const shown = offered ? listOfTags(word, names.get(tag) ?? tag, save) : isolated(tag);
    return element("span", "token", isolated(word), shown, element("bdi", "quiet", `${Math.round(100 * probability)}%`));
  }

  onSubmit(form, tagged, async () => {
    const { sentences } = await request(`runs/${run}/tag`, { text: box.value });
    const dir = box.matches(":dir(rtl)") ? "rtl" : "ltr";
    tagged.replaceChildren(...sentences.map((tokens) => Object.assign(element("p", "tokens", ...tokens.map(token)), { dir })));
    corrected.replaceChildren();
  });
}

if (byId("trying")) trySentences();
