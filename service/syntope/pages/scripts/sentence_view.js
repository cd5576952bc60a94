// A sentence with each token's tag, in which one token can be chosen.

// Nobody reads a sentence faster than this. Anything sooner is the second half of a double tap.
const GLANCE_MS = 400;
// As `train` reads features. The server checks them again, but only once the sentence has gone.
const FEATURE = "[A-Za-z][A-Za-z0-9]*(?:\\[[a-z]+\\])?=[A-Za-z0-9]+(?:,[A-Za-z0-9]+)*";
const FEATURES = new RegExp(`^(?:_|${FEATURE}(?:[|; ]+${FEATURE})*)$`);
const HOW_FEATURES_GO = "Write features as in Case=Nom|Number=Sing, or _ for none.";

// By most of the words, since a sentence of Arabic may well begin with a name in Latin letters.
function directionOf(words) {
  const lettered = words.filter((word) => /\p{L}/u.test(word));
  const fromTheRight = lettered.filter((word) => isolated(word).matches(":dir(rtl)"));
  return 2 * fromTheRight.length > lettered.length ? "rtl" : "ltr";
}

// A token is {form, tag, lemma, features, isMarked, isMatch}. With `fields`, which are "lemma" and
// "features", each token has a row, with a box for each. `onType(position, field, value)` gets what
// was typed in one. Without it, the boxes only show.
class SentenceView {
  chosen = null; // a position
  #tokens = [];
  #cells = [];
  #fields = [];

  constructor(box, { onChoose, onType }) {
    Object.assign(this, { box, onChoose, onType });
    const positionOf = (target) => this.#cells.indexOf(target.closest(".word"));
    const chooseAt = ({ target }) => positionOf(target) >= 0 && this.#mark(positionOf(target));
    box.addEventListener("click", chooseAt); // Safari gives a button no focus
    box.addEventListener("focusin", (event) => {
      chooseAt(event);
      const { target } = event;
      if (target.name !== "lemma" || target.value || !onType) return;
      target.value = this.#tokens[this.chosen].form; // which most lemmas are, or nearly
      target.select();
    });
    box.addEventListener("focusout", ({ target }) => target.name && this.#take(target));
    box.addEventListener("keydown", (event) => {
      if (!event.target.name || event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.key === "Escape") event.target.value = this.#tokens[this.chosen][event.target.name] ?? "";
      this.choose(this.chosen);
    });
  }

  show(tokens, fields, longestTag) {
    this.finishTyping();
    [this.#tokens, this.#fields, this.chosen] = [tokens, fields, null];
    this.#cells = tokens.map((token) => this.#cell(token));
    const dir = directionOf(tokens.map(({ form }) => form));
    const words = Object.assign(element("div", fields.length ? "rows" : "flowing", ...this.#cells), { dir });
    // A token has room for any tag, so that a correction moves no other token.
    words.style.setProperty("--tag-letters", Math.min(longestTag, 9));
    const whole = Object.assign(element("p", "whole-sentence", wordList(tokens.map(({ form }) => form))), { dir });
    this.box.replaceChildren(fields.length && tokens.length ? whole : "", words);
    this.box.scrollTop = 0;
    this.refresh();
  }

  // Shows what has changed in the tokens, and leaves the box that is being typed in alone.
  refresh() {
    this.#tokens.forEach((token, position) => {
      const cell = this.#cells[position], button = cell.firstChild;
      cell.classList.toggle("changed", Boolean(token.isMarked));
      button.lastChild.replaceChildren(isolated(token.tag ?? "?"));
      button.ariaPressed = position === this.chosen;
      button.tabIndex = position === (this.chosen ?? 0) ? 0 : -1; // so Tab goes from box to box
      for (const input of cell.querySelectorAll("input")) {
        if (!input.matches(":focus, [aria-invalid]")) input.value = token[input.name] ?? "";
        input.previousSibling.replaceChildren(isolated((token[input.name] ?? "").replaceAll("|", "|\u200b")));
      }
    });
  }

  choose(position) {
    if (!this.#cells[position]) return;
    this.#cells[position].firstChild.focus({ preventScroll: true });
    this.#mark(position);
    this.#cells[position].scrollIntoView({ block: "nearest" });
  }

  // Follows an arrow key, Home or End. Says whether the key was one of those.
  move(key) {
    const [back, on] = this.box.lastChild?.dir === "rtl" ? ["ArrowRight", "ArrowLeft"] : ["ArrowLeft", "ArrowRight"];
    const last = this.#cells.length - 1, at = this.chosen;
    const targets = {
      [on]: () => Math.min(at + 1, last),
      [back]: () => Math.max(at - 1, 0),
      ArrowDown: () => this.#inNextLine(1),
      ArrowUp: () => this.#inNextLine(-1),
      Home: () => 0,
      End: () => last,
    };
    if (key in targets) this.choose(at === null && key !== "End" ? 0 : targets[key]());
    return key in targets;
  }

  // The chosen word among its neighbours, which in rows may be out of sight.
  inContext() {
    const forms = this.#tokens.map(({ form }) => form), at = this.chosen, reach = this.#fields.length ? 2 : 0;
    const around = (from, to) => wordList(forms.slice(Math.max(from, 0), to));
    const shown = element("bdi", "", around(at - reach, at), element("strong", "", isolated(forms[at])), reach ? " " : "", around(at + 1, at + 1 + reach));
    return Object.assign(shown, { dir: this.box.lastChild.dir });
  }

  // Takes what is in the box that has the focus. Gives a box whose features cannot be read, if any.
  finishTyping() {
    if (this.box.contains(document.activeElement) && document.activeElement.name) document.activeElement.blur();
    return this.box.querySelector("[aria-invalid]");
  }

  #inNextLine(step) {
    const boxes = this.#cells.map((cell, position) => ({ position, ...cell.getBoundingClientRect().toJSON() }));
    const from = boxes[this.chosen];
    const distance = (to) => 1e4 * Math.abs(to.top - from.top) + Math.abs(to.left + to.right - from.left - from.right);
    const beyond = boxes.filter((to) => step * (to.top - from.top) > 1);
    return (beyond.sort((a, b) => distance(a) - distance(b))[0] ?? from).position;
  }

  #mark(position) {
    if (position === this.chosen) return;
    this.chosen = position;
    this.refresh();
    this.onChoose?.(position);
  }

  #take(input) {
    const position = this.#cells.indexOf(input.closest(".word")), value = input.value.trim() || null;
    if (position < 0 || !this.onType) return;
    const isBad = input.name === "features" && value !== this.#tokens[position].features && value && !FEATURES.test(value);
    input.ariaInvalid = isBad ? "true" : null;
    if (isBad) this.onChoose?.(position, HOW_FEATURES_GO);
    else if (value !== (this.#tokens[position][input.name] ?? null)) this.onType(position, input.name, value);
  }

  #cell({ form, isMatch }) {
    const button = element("button", "", element(isMatch ? "mark" : "span", "form", isolated(form)), element("span", "tag"));
    const inputs = this.#fields.map((name) => {
      const input = Object.assign(element("input"), { name, placeholder: name, ariaLabel: `The ${name} of ${form}` });
      Object.assign(input, { dir: name === "lemma" ? "auto" : "ltr", readOnly: !this.onType, maxLength: 500 });
      Object.assign(input, { autocomplete: "off", autocapitalize: "off", spellcheck: false });
      if (name === "features") input.setAttribute("list", "known-features");
      return element("div", `box ${name}`, Object.assign(element("span"), { ariaHidden: true, dir: input.dir }), input);
    });
    return element("div", "word", button, ...inputs);
  }
}
