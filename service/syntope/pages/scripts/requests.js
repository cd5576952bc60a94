// Requests to the server, for the pages that it serves.

// The server's link holds its token. A browser remembers a password that one request has used, and
// sends it to that host and port alone. The token can then leave the address bar and the history.
const tokenInLink = new URLSearchParams(location.search).get("token");
if (tokenInLink) {
  const signingIn = new XMLHttpRequest(); // `fetch` takes no password
  signingIn.open("GET", root, false, "syntope", tokenInLink); // at once, before any link is followed
  signingIn.send();
  history.replaceState(null, "", root);
}

// Gives the response, or throws an error that can be shown to the user. With a body, it is a POST.
async function send(path, body, headers = {}) {
  headers = { "Syntope-Page": "1", ...headers }; // so that messages name fields, and not flags
  const post = { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) };
  const response = await fetch(`${root}v1/${path}`, body === undefined ? { headers } : post).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response;
  const message = (await response.json().catch(() => ({}))).error ?? response.statusText;
  throw Object.assign(new Error(message), { status: response.status });
}

const request = async (...parts) => (await send(...parts)).json();
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(16).padStart(8, "0")).join("");

// Stands for the person at this tab, from page to page. The tab's storage has it only between two
// pages, since a duplicated tab gets a copy of that, and must count as another person.
const ownId = sessionStorage.labeller ?? newId();
const labeller = () => ownId;
addEventListener("pageshow", () => delete sessionStorage.labeller);
addEventListener("pagehide", () => (sessionStorage.labeller = ownId));

// A message names a field as “Its label”. That becomes a way to the field, if the page has it.
// If it has not, an alternative or a parenthesis about that field is left out.
const ASIDES = /, or [^“;.(]*“[\w ]+”( [\w-]+)*| \([^“()]*“[\w ]+”[^()]*\)/g;
function shownMessage(kind, text) {
  const fields = [...document.querySelectorAll(".field[data-label]")].filter((it) => !it.closest(":disabled"));
  const fieldOf = (label) => fields.find((it) => `“${it.dataset.label}”` === label);
  const useful = text.replace(ASIDES, (aside) => (fieldOf(aside.match(/“.*?”/)[0]) ? aside : ""));
  const parts = useful.replace(CONTROLS, spelt).split(/(“[^“”]*”)/).map((part) => {
    const field = fieldOf(part);
    if (!field) return part;
    const onclick = () => (reveal(field), field.querySelector("label").control.focus());
    return Object.assign(element("button", "plain", part), { type: "button", field, onclick });
  });
  return element("p", kind, ...parts);
}

function reveal(field) {
  field.hidden = false;
  field.closest("details")?.setAttribute("open", "");
}

const revealFields = (place) => place.querySelectorAll(":is(.error, .warning) button").forEach(({ field }) => field && reveal(field));

// A form's filled fields, by name. One with `data-list` gives a list, and typed items have ; between them.
function typedValues(form) {
  const values = {};
  for (const field of form.querySelectorAll("[name]:enabled")) {
    const { name, type, dataset } = field, value = field.value.trim();
    if (!value || (["radio", "checkbox"].includes(type) && !field.checked)) continue;
    const items = type === "hidden" ? [value] : value.split(";").map((item) => item.trim()).filter(Boolean);
    values[name] = "list" in dataset ? [...(values[name] ?? []), ...items] : value;
  }
  return values;
}

// The same, once the form's files have been uploaded.
async function valuesOf(form) {
  for (let row; (row = form.querySelector("[data-uploading]")); ) await row.upload;
  const unsent = [...form.querySelectorAll("[data-unsent]")].find((row) => !row.closest(":disabled"));
  if (unsent) throw new Error(`${unsent.dataset.unsent} has not been uploaded. Try again, or remove it.`);
  return typedValues(form);
}

// Does the work, and shows in the place why it failed. On a slow network the place's last work may
// still be going on. This then waits for it, unless it is `asked` the same, as by a double click.
async function attempt(place, work, asked = "") {
  const last = place.lastWork;
  if (last?.asked === asked) return;
  const own = (place.lastWork = { asked });
  place.ariaBusy = "true";
  own.done = (async () => {
    if (last) await last.done;
    await work();
  })().catch((error) => {
    place.replaceChildren(shownMessage("error", error.message));
    revealFields(place);
  });
  await own.done;
  if (place.lastWork === own) Object.assign(place, { lastWork: null, ariaBusy: "false" });
}

function onSubmit(form, place, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const controls = [...form.querySelectorAll("input:not([type=hidden]), select, textarea")];
    attempt(place, work, JSON.stringify(controls.map(({ value, checked }) => [value, checked])));
  });
}
