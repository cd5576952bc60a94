// The SQL page.
function answerQueries() {
  const [form, box, answer, saving] = ["query", "sql", "answer", "saving"].map(byId);
  box.value = sessionStorage.sql ?? box.value;
  box.addEventListener("input", () => (sessionStorage.sql = box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });

  onSubmit(form, answer, async () => {
    saving.replaceChildren();
    answer.replaceChildren(element("p", "quiet", "Running…"));
    const { table: { columns, rows }, truncated } = await request("query", { sql: box.value, format: "cells" });
    const note = truncated ? `The first ${counted(rows.length, "row")}. A download has them all.` : `${counted(rows.length, "row")}.`;
    const shown = table(columns.map((column) => column.name), rows, (i) => columns[i].is_numeric);
    answer.replaceChildren(element("p", "quiet", note), element("div", "scroll", shown));
  });

  form.addEventListener("click", ({ target: { dataset: { format } } }) => {
    if (!format) return;
    attempt(saving, async () => {
      if (answer.querySelector(".error")) answer.replaceChildren();
      saving.replaceChildren(element("p", "quiet", "Preparing the file…"));
      const response = await send("query", { sql: box.value, format, excel: format === "csv" });
      const file = link(URL.createObjectURL(await response.blob()));
      file.download = `query.${format}`;
      file.click();
      saving.replaceChildren();
    }, format + box.value);
  });
}

if (byId("sql")) answerQueries();
