// Forms that start a job or a labelling. The job is the form's `data-job` and `data-kind`, with its
// fields' values. A choice that is made may have a `data-job` too.
function startFrom(form) {
  const outcome = byId("outcome");
  // Sending a form again with the same key makes no second run. A form that has led to a run gets a
  // new key when it is shown again.
  let key = history.state?.key ?? newId(), hasStarted = false;
  const remember = () => history.replaceState({ key: hasStarted ? undefined : key, values: typedValues(form) }, "");

  function renewKey() {
    [key, hasStarted] = [newId(), false];
  }

  function fill(values) {
    for (const [name, value] of Object.entries(values)) {
      const field = [...form.querySelectorAll(".field")].find((it) => it.dataset.name === name);
      if (!field) continue;
      if (field.pick) field.pick([value].flat());
      else form.elements.namedItem(name).value = [value].flat().join("; ");
      reveal(field);
    }
    form.dispatchEvent(new Event("change"));
  }

  // A part of a form with `data-when="name=value"` counts only while that choice is made.
  function showChosenParts() {
    for (const part of form.querySelectorAll("fieldset[data-when]")) {
      const [name, value] = part.dataset.when.split("=");
      part.hidden = part.disabled = form.elements.namedItem(name).value !== value;
    }
  }

  async function job() {
    const values = await valuesOf(form);
    if (form.closest(".task")) await requireReadable(form);
    const parts = [form, ...form.querySelectorAll(":checked")].map((it) => JSON.parse(it.dataset.job ?? "{}"));
    for (const { value, dataset } of form.querySelectorAll("textarea[data-file]:enabled")) {
      values[dataset.option] = (await uploadFile(new File([value], dataset.file))).file;
    }
    for (const { dataset: { name, option } } of form.querySelectorAll(".picker")) {
      if (values[name] && option !== name) (values[option] = values[name]), delete values[name];
    }
    for (const { name } of form.querySelectorAll("[data-own]")) delete values[name];
    for (const { name, value } of form.querySelectorAll("[data-words]:enabled")) {
      values[name] = value.split(/[\s,;]+/).filter(Boolean);
    }
    return Object.assign({ kind: form.dataset.kind }, ...parts, values);
  }

  // Looking at the values, and not at events, lets nothing but a real change make another run.
  let sent = history.state?.sent;
  onSubmit(form, outcome, async () => {
    if (hasStarted) return; // the page is on its way to the run
    outcome.replaceChildren(element("p", "quiet", "Checking…"));
    const asked = await job(), text = JSON.stringify(asked);
    if (sent && sent !== text) renewKey();
    sent = text;
    history.replaceState({ ...history.state, key, sent }, "");
    const { run, labelling } = await request(form.dataset.route ?? "jobs", asked, { "Idempotency-Key": key });
    hasStarted = true;
    remember();
    outcome.replaceChildren();
    const page = labelling ? `labels/${labelling}` : `runs/${run}${form.dataset.then ? `?then=${form.dataset.then}` : ""}`;
    location["atOnce" in form.dataset ? "replace" : "assign"](root + page);
  });

  form.addEventListener("change", showChosenParts);
  fill(history.state?.values ?? JSON.parse(form.dataset.values ?? "{}"));
  form.addEventListener("change", () => history.replaceState({ ...history.state, values: typedValues(form) }, ""));
  addEventListener("pageshow", () => hasStarted && renewKey());
  if ("atOnce" in form.dataset) form.requestSubmit();
}

// The browser knows the names of the languages that have codes of two letters.
function suggestLanguages(input) {
  const names = new Intl.DisplayNames("en", { type: "language", fallback: "none" }), letters = [..."abcdefghijklmnopqrstuvwxyz"];
  const codes = letters.flatMap((first) => letters.map((second) => first + second));
  const named = codes.filter((code) => names.of(code) && new Intl.Locale(code).language === code);
  input.after(Object.assign(element("datalist", "", ...named.map((code) => new Option(names.of(code), code))), { id: "languages" }));
  input.setAttribute("list", "languages");
  input.addEventListener("change", () => {
    input.value = named.find((code) => names.of(code).toLowerCase() === input.value.trim().toLowerCase()) ?? input.value;
  });
}

if (byId("option-language")) suggestLanguages(byId("option-language"));
if (byId("job")) startFrom(byId("job"));
