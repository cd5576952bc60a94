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
    }, other.tag);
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

  // Each change names the tag as the dialog showed it, whatever has been done to it since. By the
  // time of the reply, the dialog may be showing another tag.
  function changeEdited(changes, ...told) {
    const own = edited, { tag, tags_version } = own;
    attempt(refused, async () => {
      for (const fields of changes) await change({ tag, tags_version, ...fields });
      outcome.replaceChildren(...(changes.length ? [isolated(tag), ...told] : []));
      if (edited === own) editor.close();
    }, JSON.stringify([tag, changes]));
  }

  // These take what a form holds at once, since the person may go on typing before the reply.
  const onSent = (form, act) => form?.addEventListener("submit", (event) => (event.preventDefault(), act(form)));
  onSent(byId("tag-form"), () => {
    const [to, about] = [fields.to.value.trim(), fields.about.value.trim()];
    const changes = [to !== edited.tag && { kind: "rename", to }, about !== edited.about && { kind: "describe", about }];
    changeEdited(changes.filter(Boolean), ...(changes[0] ? [" is now ", isolated(to), "."] : [" has its new description."]));
  });
  onSent(byId("merge-form"), () => changeEdited([{ kind: "merge", to: byId("into").value }], " is merged into ", isolated(byId("into").value), "."));
  byId("remove").addEventListener("click", () => changeEdited([{ kind: "remove" }], " is removed."));
  byId("cancel").addEventListener("click", () => editor.close());

  onSent(byId("add-form"), (form) => {
    const boxes = form.elements, [tag, about] = [boxes.tag.value.trim(), boxes.about.value.trim()];
    const sent = change({ kind: "add", tag, about });
    form.reset();
    sent.catch(() => boxes.tag.value || ([boxes.tag.value, boxes.about.value] = [tag, about])); // to be mended
    attempt(byId("added"), () => sent.then(() => byId("added").replaceChildren(isolated(tag), " is added.")), sent.id);
  });
  labelling.onState(load);
  load(labelling.state);
}

editTags();
