// The matches of a search. Each shows its tags, and opens its sentence.

// A passage is a list of tokens. Matches in equal sentences share one, as they share its labels.
const concordance = (() => {
  const dialog = byId("match"), passages = new Map();
  if (!dialog) return null;
  const matches = [...document.querySelectorAll(".concordance li")].map((line) => {
    const { first, ...columns } = JSON.parse(line.dataset.passage), key = JSON.stringify(columns.form);
    const tokenAt = (form, at) => ({
      form,
      tag: (columns.tag ?? columns.class)[at],
      lemma: columns.lemma?.[at],
      features: columns.features?.[at],
      typed: columns.typed?.[at],
      isMarked: columns.is_labelled?.[at],
    });
    if (!passages.has(key)) passages.set(key, columns.form.map(tokenAt));
    const fields = ["lemma", "features"].filter((name) => name in columns);
    return { line, tokens: passages.get(key), first, end: first + Number(line.dataset.tokens), fields };
  });
  const self = { dialog, open: null, openedAt: 0, view: new SentenceView(byId("sentence-tokens"), {}), longestTag: 1, showTags };

  function showTags() {
    for (const { line, tokens, first, end } of matches) {
      const own = tokens.slice(first, end);
      line.lastElementChild.replaceChildren(wordList(own.map(({ tag }) => tag)));
      line.lastElementChild.classList.toggle("changed", own.some(({ isMarked }) => isMarked));
    }
  }

  function open(match) {
    const { tokens, first, end, fields } = match;
    tokens.forEach((token, at) => (token.isMatch = at >= first && at < end));
    [self.open, self.openedAt] = [match, performance.now()];
    dialog.showModal();
    self.view.show(tokens, fields, Math.max(self.longestTag, ...tokens.map(({ tag }) => tag.length)));
    self.view.choose(first);
  }

  for (const match of matches) match.line.addEventListener("click", () => getSelection().isCollapsed && open(match));
  byId("close").addEventListener("click", (event) => (!event.detail || event.timeStamp - self.openedAt > GLANCE_MS) && dialog.close());
  dialog.addEventListener("close", () => {
    self.view.finishTyping();
    self.open.line.lastElementChild.focus();
  });
  dialog.addEventListener("keydown", (event) => {
    if (!event.target.matches("input") && !event.altKey && !event.metaKey && self.view.move(event.key)) event.preventDefault();
  });
  const list = document.querySelector(".concordance");
  list?.addEventListener("keydown", (event) => {
    const line = event.target.closest("li"), next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
    if (next) (event.preventDefault(), next.lastElementChild.focus());
  });
  if (list) list.dir = directionOf([...passages.values()].flatMap((tokens) => tokens.slice(0, 10).map(({ form }) => form)));
  showTags();
  return self;
})();
