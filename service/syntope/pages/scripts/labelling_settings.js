// The page Settings: a labelling's earlier files, its name, putting it away, and deleting it.
function editSettings() {
  const [form, changed, added, whereabouts] = ["files-form", "changed", "added", "whereabouts"].map(byId);

  // This is not for the outbox, where a file that is refused or slow to read would hold up answers.
  async function changeFiles(fields) {
    const reply = await request(`${labelling.path}/files`, { id: newId(), labeller: labeller(), ...fields });
    const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
    byId("files").replaceChildren(...page.getElementById("files").children);
    return reply;
  }

  onSubmit(form, added, async () => {
    added.replaceChildren(element("span", "quiet", "Reading…"));
    const { labels, dictionary } = await valuesOf(form);
    if (!labels && !dictionary) throw new Error("Pick earlier labels or a dictionary first.");
    const { new_tags } = await changeFiles({ labels, dictionary });
    form.querySelectorAll(".picker").forEach((field) => field.pick([]));
    const merging = [" Further tags: ", wordList(new_tags), ". If any is another name for one of your tags, ", link("tags", "merge the two"), "."];
    added.replaceChildren("Added. The next tagger learns from it.", ...(new_tags.length ? merging : []));
    changed.replaceChildren();
  });

  byId("files").addEventListener("click", ({ target: { dataset: { file, name } } }) => {
    if (!file || !confirm(`Stop using ${name}? The file stays, and so do the labels that were given on these pages.`)) return;
    attempt(changed, async () => {
      await changeFiles({ drop: file });
      changed.replaceChildren(isolated(name), " is no longer used. You can add it again.");
      added.replaceChildren();
    }, file);
  });

  onSubmit(byId("name-form"), byId("named"), async () => {
    await labelling.send({ name: byId("new-name").value }, "settings");
    byId("named").replaceChildren("The labelling is renamed.");
  });

  function showWhereabouts({ is_put_away }) {
    byId("put-away").textContent = is_put_away ? "Bring the labelling back" : "Put the labelling away";
    byId("deleting").hidden = !is_put_away;
    fillIfChanged(whereabouts, is_put_away, () => (is_put_away ? ["It is put away."] : []));
  }
  byId("put-away").addEventListener("click", ({ detail }) => { // a double click must not bring it back
    if (detail < 2) attempt(whereabouts, () => labelling.send({ put_away: !labelling.state.is_put_away }, "settings"));
  });

  // The server refuses if the labelling is no longer the one that the question describes.
  byId("delete").addEventListener("click", () => attempt(byId("not-deleted"), async () => {
    const { name, words, sentences, records } = labelling.state;
    const lost = `${counted(words, "word")} and ${counted(sentences, "sentence")} that were labelled on these pages`;
    if (!confirm(`Delete “${name}” for everyone? That removes ${lost}, its tags, its taggers and its tagged text. It cannot be undone.`)) return;
    await request(`${labelling.path}/delete`, { records }).catch((error) => {
      if (error.status !== 410) throw error; // else it is gone already
    });
    location.replace(`${root}labels`);
  }));

  labelling.onState(showWhereabouts);
  showWhereabouts(labelling.state);
}

editSettings();
