// The form for a new job.
function submitJobs() {
  const form = byId("job");
  let key = newId(); // so that sending the same form twice makes one run
  let waiting;

  async function suggestFiles(box) {
    const start = box.value.lastIndexOf(";") + 1, earlier = box.value.slice(0, start);
    const { files } = await request(`files?prefix=${encodeURIComponent(box.value.slice(start).trimStart())}`);
    byId("files").replaceChildren(...files.map((file) => new Option(earlier + file)));
  }

  function suggestSoon({ target }) {
    clearTimeout(waiting);
    // Suggestions are only a help: a file can be typed without them.
    if (target.list) waiting = setTimeout(() => suggestFiles(target).catch(() => {}), TYPING_MS);
  }
  form.addEventListener("focusin", suggestSoon);
  form.addEventListener("input", (event) => {
    key = newId();
    suggestSoon(event);
  });

  onSubmit(form, byId("outcome"), async () => {
    const job = { kind: form.dataset.kind };
    for (const { name, value, dataset } of form.elements) {
      if (!name || !value.trim()) continue;
      const items = () => value.split(dataset.separator).map((item) => item.trim()).filter(Boolean);
      job[name] = dataset.separator ? items() : value.trim();
    }
    const { run } = await request("jobs", job, { "Idempotency-Key": key });
    location.href = `${root}runs/${run}`;
  });
}

if (byId("job")) submitJobs();
