// On a run's page: beginning a labelling at that run.
if (byId("begin")) {
  onSubmit(byId("begin"), byId("begun"), async () => {
    const typed = byId("own-tags").value, name = byId("own-name").value.trim() || null;
    const tags = typed.split(/[\s,;]+/).filter(Boolean);
    const { labelling } = await request("labels", { run: byId("begin").dataset.run, name, tags });
    location.href = `${root}labels/${labelling}`;
  });
}
