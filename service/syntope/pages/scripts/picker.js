// Fields for files: uploading them, choosing among those that the server has, and seeing how they are read.
const FILES_SHOWN = 6;
const SENTENCES_READ = 30, SENTENCES_SHOWN = 2, TOKENS_SHOWN = 30;
// The options of a preview that take files, and those that change how a file is read.
const PREVIEWED = ["corpus", "labels", "word_labels", "sentence_labels", "fixed", "dictionary", "gold", "grid"];
const READING = ["encoding", "encoding_of_labels", "input_format", "text_column", "tag_column", "tag_map", "tokenize",
  "sentence_ends", "apostrophes", "language", "skip_errors", "case", "digits"];

const fileName = (reference) => reference.replace(/^upload:\w+\//, "");
const uploadedAt = ({ time }) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
const plainButton = (text, onclick) => Object.assign(element("button", "plain", text), { type: "button", onclick });

function inUnits(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

let listing;
const listUploads = () => (listing ??= request("uploads").catch((error) => {
  listing = undefined;
  throw error;
}));

// Gives the upload's record. The server stores a file once, however often it is sent.
async function uploadFile(file, signal, onProgress = () => {}) {
  const { largest } = await listUploads();
  if (file.size > largest) throw new Error(`It has ${inUnits(file.size)}, and the limit is ${inUnits(largest)}. A compressed file is read just as well.`);
  signal?.throwIfAborted();
  const sending = new XMLHttpRequest(); // `fetch` tells nothing of its progress
  sending.open("POST", `${root}v1/uploads?name=${encodeURIComponent(file.name)}`);
  sending.responseType = "json";
  sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  signal?.addEventListener("abort", () => sending.abort());
  await new Promise((resolve) => Object.assign(sending, { onloadend: resolve }).send(file));
  if (sending.status === 201) return sending.response;
  throw new Error(sending.response?.error ?? (sending.statusText || "The server does not answer, or the file could not be opened."));
}

function makePicker(field) {
  const [picked, chooser, earlier, box] = [".picked", "[type=file]", ".earlier", "[list]"].map((it) => field.querySelector(it));
  const takesSeveral = "several" in field.dataset;
  let waiting;

  function changed() {
    box.required = "required" in field.dataset && !picked.children.length && !field.hidden;
    field.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function clear(rows = [...picked.children]) {
    rows.forEach((row) => (row.stop.abort(), row.remove()));
    changed();
  }

  function addRow(name) {
    if (!takesSeveral) (box.value = ""), clear();
    const row = Object.assign(element("li"), { stop: new AbortController(), note: element("span", "quiet") });
    const remove = plainButton("Remove", () => (clear([row]), field.querySelector(".upload").focus()));
    remove.ariaLabel = `Remove ${name}`;
    row.append(isolated(name), row.note, remove);
    picked.append(row);
    return row;
  }

  function settle(row, reference) {
    [...picked.querySelectorAll("input")].find((it) => it.value === reference)?.parentNode.remove();
    const input = Object.assign(element("input"), { type: "hidden", name: field.dataset.name, value: reference });
    input.toggleAttribute("data-list", takesSeveral);
    row.append(input);
    changed();
  }

  function sendFile(file, row = addRow(file.name)) {
    const bar = element("progress");
    row.note.replaceChildren(bar);
    delete row.dataset.unsent;
    row.dataset.uploading = "";
    changed();
    row.upload = uploadFile(file, row.stop.signal, (share) => (bar.value = share))
      .then((stored) => (row.note.replaceChildren(inUnits(stored.size)), settle(row, stored.file)))
      .catch((error) => {
        row.dataset.unsent = file.name;
        const again = plainButton("Try again", () => (sendFile(file, row), row.querySelector("button").focus()));
        row.note.replaceChildren(element("span", "problem", `Not uploaded. ${error.message}`), " ", again);
      })
      .finally(() => delete row.dataset.uploading);
  }

  const sendAll = (files) => [...files].slice(0, takesSeveral ? Infinity : 1).forEach((file) => sendFile(file));
  field.querySelector(".upload").addEventListener("click", () => chooser.click());
  chooser.addEventListener("change", () => (sendAll(chooser.files), (chooser.value = "")));
  field.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  field.addEventListener("drop", (event) => event.dataTransfer.files.length && (event.preventDefault(), sendAll(event.dataTransfer.files)));

  // An arrow key changes a closed list at once, so a choice replaces the one that the same visit made.
  let chosen;
  earlier.addEventListener("change", () => {
    if (chosen) clear([chosen]);
    if (earlier.value) settle((chosen = addRow(fileName(earlier.value))), earlier.value);
  });
  earlier.addEventListener("blur", () => ((chosen = undefined), (earlier.value = "")));
  listUploads().then(({ uploads, largest }) => {
    if ("required" in field.dataset) field.querySelector(".about").append(` An upload may have up to ${inUnits(largest)}.`);
    const option = (it) => new Option(`${it.name} (${inUnits(it.size)}, ${uploadedAt(it)})`, it.file);
    earlier.replaceChildren(new Option("Earlier file…", ""), ...uploads.map(option));
    earlier.hidden = !uploads.length;
  }, () => {}); // this list and the suggestions are only a help

  async function suggest() {
    const typed = box.value, start = takesSeveral ? typed.lastIndexOf(";") + 1 : 0, before = typed.slice(0, start);
    const { files } = await request(`files?prefix=${encodeURIComponent(typed.slice(start).trimStart())}`);
    if (box.value === typed) box.list.replaceChildren(...files.map((file) => new Option(before + file)));
  }
  for (const type of ["focus", "input"]) {
    box.addEventListener(type, () => {
      if (type === "input" && !takesSeveral && picked.children.length) clear();
      clearTimeout(waiting);
      waiting = setTimeout(() => suggest().catch(() => {}), TYPING_MS);
    });
  }

  field.pick = (references) => {
    box.value = "";
    clear();
    references.forEach((reference) => settle(addRow(fileName(reference)), reference));
  };
  changed();
}

function shownReading(file) {
  const token = (form, tag) => element("span", "", isolated(form), ...(tag && tag !== "_" ? [element("small", "", isolated(tag))] : []));
  const line = (pairs) => {
    const tokens = pairs.slice(0, TOKENS_SHOWN).map((pair) => token(...pair));
    const shown = element("p", "cut", ...tokens, pairs.length > TOKENS_SHOWN ? "…" : "");
    const letters = Object.assign(element("span", "", pairs.map(([form]) => form).join(" ")), { dir: "auto" });
    return Object.assign(shown, { dir: letters.matches(":dir(rtl)") ? "rtl" : "ltr" });
  };
  const uses = { text: "Text", upos: "Tags", xpos: "Own tags", sentence: "Sentences", class: "Classes" };
  const columns = Object.entries(file.columns).map(([use, at]) => `${uses[use] ?? use}: column ${at}.`);
  const how = file.error ? "cannot be read" : `is read as ${file.description ?? "an archive"}`;
  const isEmpty = file.format && file.format !== "grid" && !file.sentences.length && !file.words.length;
  return element("div", "",
    element("p", "", element("strong", "", isolated(file.file)), " ", how, ". ", element("span", "quiet", columns.join(" "))),
    ...file.sentences.slice(0, SENTENCES_SHOWN).map((forms, n) => line(forms.map((form, i) => [form, file.tags[n]?.[i]]))),
    ...(file.words.length ? [line(file.words)] : []),
    ...(isEmpty ? [shownMessage("warning", "No words were found at its start.")] : []),
    ...file.changes.map((change) => shownMessage("quiet", change)),
    ...file.doubts.map((doubt) => shownMessage("warning", `It may be misread: ${doubt}`)),
    ...(file.error ? [shownMessage("error", file.error.replace(`${file.file}: `, ""))] : []));
}

function showReading(place) {
  const form = place.closest("form");
  const pickers = [...form.querySelectorAll(".picker")].filter((it) => PREVIEWED.includes(it.dataset.readAs));
  let last = "";

  async function look(asked, text) {
    form.classList.add("looking");
    const [hasFiles, notes] = [PREVIEWED.some((option) => asked[option]), []];
    const { files = [], warnings = [] } = !hasFiles ? {} : await request("preview", { ...asked, sentences: SENTENCES_READ, files: FILES_SHOWN })
      .catch((error) => (notes.push(shownMessage("warning", error.message)), {}));
    if (text !== last) return;
    form.classList.remove("looking");
    form.dispatchEvent(new CustomEvent("read", { detail: files }));
    for (const picker of pickers) {
      picker.querySelector(".read").replaceChildren(...files.filter((it) => it.option === picker.dataset.readAs).map(shownReading));
    }
    place.replaceChildren(...notes, ...warnings.map((warning) => shownMessage("quiet", warning)));
    [place, ...pickers].forEach(revealFields);
  }

  form.addEventListener("change", () => setTimeout(() => { // once the form has acted on the change
    const values = typedValues(form);
    const options = [...pickers.map(({ dataset }) => [dataset.readAs, dataset.name]), ...READING.map((name) => [name, name])];
    const asked = Object.fromEntries(options.map(([option, name]) => [option, values[name]])), text = JSON.stringify(asked);
    if (text !== last) form.look = look(asked, (last = text));
  }));
}

// A task starts on no file that the page has shown to be unreadable.
async function requireReadable(form) {
  await new Promise((resolve) => setTimeout(resolve));
  await form.look;
  const unread = form.querySelector(".read .error");
  unread?.scrollIntoView({ block: "center" });
  if (unread) throw new Error("A file cannot be read. Change how it is read, or remove it.");
}

document.querySelectorAll(".reading").forEach(showReading);
document.querySelectorAll(".picker").forEach(makePicker);
