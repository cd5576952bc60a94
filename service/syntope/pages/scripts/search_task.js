// The form that prepares a text for searching suits its choice of tags to the files.
function suitTagsToFiles() {
  const choice = byId("option-tagged_by"), classes = choice.querySelector("[value=classes]");
  const usual = JSON.parse(classes.dataset.job);
  let isChosen = choice.value !== "classes";
  choice.addEventListener("change", () => (isChosen = true));
  choice.form.addEventListener("read", ({ detail: files }) => {
    if (!files.length) return;
    const words = new Set(files.flatMap((file) => file.sentences.flat()).map((word) => word.toLowerCase()));
    classes.dataset.job = JSON.stringify({ ...usual, classes: Math.min(usual.classes, words.size || Infinity) });
    if (!isChosen) choice.value = files.every((file) => file.tags.length) ? "own" : "classes";
  });
}

suitTagsToFiles();
