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
  const post = { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) };
  const response = await fetch(`${root}v1/${path}`, body === undefined ? {} : post).catch(() => {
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

// Does the work, unless the place's last work is still going on, and shows there why it failed.
async function attempt(place, work) {
  if (place.ariaBusy === "true") return;
  place.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    place.replaceChildren(element("p", "error", error.message));
  } finally {
    place.ariaBusy = "false";
  }
}

function onSubmit(form, place, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(place, work);
  });
}
