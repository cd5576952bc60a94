// The page Tags: adding, renaming, describing, merging and removing tags.
function editTags() {
  const [editor, refused, outcome] = ["editor", "refused", "outcome"].map(byId);
  const fields = byId("tag-form").elements;
  let edited = null, recordsListed = null; // the first has the tag and the version that its dialog shows
  const change = (fields) => labelling.send(fields, "tags");

  function button(text, label, onClick) {
    const made = Object.assign(element("button", "", text), { ariaLabel: label, disabled: !labelling.isWritable });
    made.addEventListener("click", onClick);
    return made;
  }

  function item(shown, tags, tags_version) {
    const { tag, key, about, words, tokens, merged } = shown;
    const labels = (of, n, noun) => link(`labels?${new URLSearchParams({ of, tag })}`, counted(n, noun));
    const separate = (other) => attempt(outcome, async () => {
      await change({ kind: "unmerge", ...other });
      outcome.replaceChildren(isolated(other.tag), " has its own labels back.");
    });
    const parts = merged.map((other) => element("small", "", "includes ", isolated(other.tag), " ", button("Separate", `Separate ${other.tag}`, () => separate(other))));
    return element("li", "",
      element("strong", "", key ? element("kbd", "", key) : "", " ", isolated(tag)),
      element("span", "", isolated(about), ...parts),
      element("span", "quiet", labels("words", words, "word"), ", ", labels("sentences", tokens, "token")),
      button("Change", `Change ${tag}`, () => edit({ ...shown, tags_version }, tags)));
  }

  async function load({ records }) {
    if (records === recordsListed) return;
    recordsListed = records;
    const { tags, tags_version } = await request(`${labelling.path}/tags`).catch(() => ({}));
    if (!tags) recordsListed = null; // so it is tried again
    if (recordsListed !== records) return;
    const focused = document.activeElement.ariaLabel;
    fillIfChanged(byId("list"), [tags, tags_version], () => tags.map((tag) => item(tag, tags, tags_version)));
    if (focused) [...byId("list").querySelectorAll("button")].find((it) => it.ariaLabel === focused)?.focus();
  }

  function edit(shown, tags) {
    edited = shown;
    byId("edited").replaceChildren(isolated(shown.tag));
    [fields.to.value, fields.about.value] = [shown.tag, shown.about];
    const others = tags.filter(({ tag }) => tag !== shown.tag).map(({ tag }) => new Option(tag, tag));
    byId("into").replaceChildren(new Option("Choose a tag", ""), ...others);
    byId("remove").hidden = shown.words + shown.tokens > 0;
    refused.replaceChildren();
    editor.showModal();
  }

  // Each change names the tag as the dialog shows it, whatever has been done to it since.
  async function changeEdited(changes, ...told) {
    for (const fields of changes) await change({ tag: edited.tag, tags_version: edited.tags_version, ...fields });
    outcome.replaceChildren(...(changes.length ? [isolated(edited.tag), ...told] : []));
    editor.close();
  }

  onSubmit(byId("tag-form"), refused, () => {
    const [to, about] = [fields.to.value.trim(), fields.about.value.trim()];
    const changes = [to !== edited.tag && { kind: "rename", to }, about !== edited.about && { kind: "describe", about }];
    return changeEdited(changes.filter(Boolean), ...(changes[0] ? [" is now ", isolated(to), "."] : [" has its new description."]));
  });
  onSubmit(byId("merge-form"), refused, () => changeEdited([{ kind: "merge", to: byId("into").value }], " is merged into ", isolated(byId("into").value), "."));
  byId("remove").addEventListener("click", () => attempt(refused, () => changeEdited([{ kind: "remove" }], " is removed.")));
  byId("cancel").addEventListener("click", () => editor.close());

  if (labelling.isWritable) {
    onSubmit(byId("add-form"), byId("added"), async () => {
      const form = byId("add-form"), tag = form.elements.tag.value.trim();
      await change({ kind: "add", tag, about: form.elements.about.value.trim() });
      form.reset();
      byId("added").replaceChildren(isolated(tag), " is added.");
    });
  }
  labelling.onState(load);
  load(labelling.state);
}

editTags();
