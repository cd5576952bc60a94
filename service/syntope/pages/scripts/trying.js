// On a run's page: tagging a sentence, and correcting its tags.
function trySentences() {
  const [form, box, tagged, corrected] = ["trying", "sentence", "tagged", "corrected"].map(byId);
  const run = form.dataset.run, tags = JSON.parse(form.dataset.tags); // none if it cannot be corrected
  let saving = Promise.resolve(); // corrections are sent in order, so that the last one stands

  async function correct(sentence, position, choice, tag) {
    try {
      const { labelling } = await request("labels", { run });
      await send(`labels/${labelling}/answers`, { id: newId(), labeller: labeller(), sentence, position, tags: [tag] });
      choice.dataset.saved = tag;
      choice.parentElement.classList.add("changed");
      choice.nextSibling.textContent = "your label";
      const next = link(`${root}labels/${labelling}`, "Retrain, or go on labelling");
      corrected.replaceChildren(element("p", "", "Saved: ", isolated(sentence[position]), " is ", isolated(tag), " in this sentence. To change the word everywhere, label the word. ", next));
    } catch (error) {
      choice.value = choice.dataset.saved;
      corrected.replaceChildren(element("p", "error", `Not saved. ${error.message}`));
    }
  }

  function token({ form: word, tag, probability }, position, tokens) {
    let shown = isolated(tag);
    if (tags.length) {
      const choice = (shown = element("select", "", ...tags.map((each) => new Option(each, each))));
      choice.value = choice.dataset.saved = tag;
      choice.ariaLabel = `The tag of ${word}`;
      choice.addEventListener("change", ({ target: { value } }) => {
        saving = saving.then(() => correct(tokens.map((t) => t.form), position, choice, value));
      });
    }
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
