// The page of uploaded files.
function listFiles() {
  const place = byId("uploads"), outcome = byId("outcome");

  function row(file) {
    const remove = plainButton("Remove", () => {
      if (!confirm(`Remove ${file.name} from the server?`)) return;
      attempt(outcome, async () => {
        await send(`uploads/${file.id}/remove`, {}).finally(show);
        outcome.replaceChildren(element("p", "quiet", isolated(file.name), " was removed."));
      }, file.id);
    });
    remove.ariaLabel = `Remove ${file.name}`;
    return [file.name, inUnits(file.size), uploadedAt(file), remove];
  }

  async function show() {
    const { uploads } = await request("uploads");
    const shown = Object.assign(table(["name", "size", "uploaded", ""], uploads.map(row)), { className: "cards" });
    place.replaceChildren(uploads.length ? shown : element("p", "", "Nothing has been uploaded."));
  }

  addEventListener("pageshow", () => attempt(outcome, show));
}

listFiles();
