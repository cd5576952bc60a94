// The buttons of a labelling's tags under a sentence.

const MANY_TAGS = 24; // with more, a tag can also be found by its name

// `onTag` gets the tag whose button or key was pressed, and the event.
function tagPad(onTag) {
  const pad = byId("tag-pad");
  const tags = new Map(); // by number. One that is merged meanwhile keeps its button, so that none moves
  const finder = Object.assign(element("input"), { id: "find-tag", placeholder: "Find", title: "Press / to come here", ariaLabel: "Find a tag by its name" });
  Object.assign(finder, { autocomplete: "off", autocapitalize: "off", spellcheck: false });
  const buttons = () => [...pad.querySelectorAll("button")];

  function filter(text) {
    finder.value = text;
    for (const button of buttons()) button.hidden = !button.dataset.tag.toLowerCase().includes(text.trim().toLowerCase());
  }

  function give(button, event) {
    filter("");
    finder.blur();
    onTag(tags.get(Number(button.dataset.number)), event);
  }

  finder.addEventListener("input", () => filter(finder.value));
  finder.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    const found = buttons().filter((button) => !button.hidden), typed = finder.value.trim();
    const named = (fold) => found.find(({ dataset }) => fold(dataset.tag) === fold(typed));
    const button = named(String) ?? named((name) => name.toLowerCase()) ?? (found.length === 1 && found[0]);
    if (event.key === "Escape") (filter(""), finder.blur());
    else if (button) give(button, event);
  });
  pad.addEventListener("click", (event) => event.target.closest("button") && give(event.target.closest("button"), event));

  return {
    // The `current` tag, by its name, is shown as pressed.
    show(current) {
      for (const tag of tags.values()) tag.isGone = true;
      for (const tag of labelling.state.tags) tags.set(tag.number, { ...tag });
      const shown = [...tags.values()].map((tag) => (tag.isGone ? { ...tag, about: "merged or removed" } : tag));
      fillIfChanged(pad, shown, () => [...(shown.length > MANY_TAGS ? [finder] : []), ...shown.map(tagButton)]);
      if (!pad.style.height) pad.style.setProperty("--tag-letters", Math.min(longestTag(), 16));
      pad.classList.toggle("compact", shown.length > MANY_TAGS);
      for (const button of buttons()) Object.assign(button, { ariaPressed: button.dataset.tag === current, disabled: !labelling.isWritable });
    },

    // From now on it scrolls if it gains a row, and does not grow.
    fixHeight() {
      pad.style.height = "";
      pad.style.height = `${pad.offsetHeight}px`;
    },

    // Follows a tag's key, or the slash. Says whether the key was one of those.
    takeKey(event) {
      const tag = tagOfKey(event) ?? tagOfKey(event, [...tags.values()]);
      const finds = event.key === "/" && finder.isConnected;
      if (tag) onTag(tag, event);
      else if (finds) finder.focus();
      return Boolean(tag || finds);
    },
  };
}

// Suggests, in every box for features, those that have been seen with a tag.
const knownFeatures = (() => {
  const byTag = new Map();
  return {
    note: ({ tag, features }) => features && byTag.set(tag, (byTag.get(tag) ?? new Set()).add(features)),
    suggest(tag) {
      const known = [...(byTag.get(tag) ?? [])].sort();
      fillIfChanged(byId("known-features"), known, () => known.map((features) => new Option(features)));
    },
  };
})();
