// Runs' progress, and the buttons that cancel and resume them.
const REFRESH_MS = 2000;

// Changes only the nodes that differ, so that focus, ticks and scrolling stay where they are.
function update(old, now) {
  if (old.isEqualNode(now)) return;
  if (!old.cloneNode().isEqualNode(now.cloneNode())) return old.replaceWith(now);
  const wanted = [...now.childNodes], wantedIds = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !wantedIds.has(child.id)) child.remove();
  wanted.forEach((node, i) => {
    const present = old.childNodes[i];
    if (present && (present.id || "") === (node.id || "")) update(present, node);
    else old.insertBefore(node, present ?? null);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

// The server renders the page again, so that there is one template for it.
async function refresh() {
  try {
    const response = await fetch(location.href.split("#")[0]);
    if (response.status >= 500) throw new Error(response.statusText);
    const now = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
    if (!now) return location.reload(); // the run has succeeded, or is gone
    update(byId("live"), now);
    byId("offline").hidden = true;
  } catch {
    byId("offline").hidden = false;
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

if (byId("live")) {
  setTimeout(keepRefreshing, REFRESH_MS);
  byId("live").addEventListener("click", ({ target }) => {
    if (!target.dataset.post) return;
    attempt(byId("outcome"), async () => {
      await send(target.dataset.post, {});
      byId("outcome").replaceChildren();
      await refresh();
    }, target.dataset.post);
  });
}
