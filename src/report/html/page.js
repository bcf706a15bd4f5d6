// A click on a title sorts by that column: numbers from the largest, text from A. Another click
// reverses that, and a third restores the running order.
for (const table of document.querySelectorAll("table:not(.confusion)")) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const titles = [...table.tHead.rows[0].cells];
  titles.forEach((title, column) => {
    const isNumber = title.classList.contains("number");
    const orders = isNumber ? ["descending", "ascending"] : ["ascending", "descending"];
    const text = (row) => row.cells[column].textContent;
    const number = (row) => parseFloat(text(row).replace(/[^\d.]/g, "")) || 0;
    const collator = new Intl.Collator("en", { numeric: true });
    const compare = (a, b) => (isNumber ? number(a) - number(b) : collator.compare(text(a), text(b)));
    title.addEventListener("click", () => {
      const order = orders[orders.indexOf(title.getAttribute("aria-sort")) + 1];
      for (const other of titles) other.removeAttribute("aria-sort");
      const rows = [...original];
      if (order) {
        title.setAttribute("aria-sort", order);
        rows.sort(order === "ascending" ? compare : (a, b) => compare(b, a));
      }
      for (const row of rows) body.append(row);
    });
  });
}
