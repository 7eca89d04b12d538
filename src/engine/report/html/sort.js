// A click on a column's name sorts by it: numbers first, then text, and empty cells always last.
for (const button of document.querySelectorAll(".sortable button")) {
  button.onclick = () => {
    const head = button.parentNode, body = head.closest("table").tBodies[0];
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...body.rows].map((row) => {
      const text = row.cells[head.cellIndex].textContent;
      return { row, text, kind: text === "" ? 2 : Number.isNaN(Number(text)) ? 1 : 0 };
    });
    const words = new Intl.Collator(undefined, { numeric: true });
    rows.sort((a, b) => a.kind - b.kind || sign * (a.kind ? words.compare(a.text, b.text) : a.text - b.text));
    body.replaceChildren(...rows.map(({ row }) => row));
  };
}
