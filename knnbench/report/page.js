function sortOnClick(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach(other => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = [...table.tBodies[0].rows].map(row => [row.cells[column].dataset.key ?? row.cells[column].textContent, row]);
    // Empty cells go last, whichever way the rest run.
    keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * (isNaN(a - b) ? a.localeCompare(b) : a - b));
    table.tBodies[0].append(...keyed.map(([, row]) => row));
  }));
}

// A filter passes the rows that lack its attribute, as a problem lacks a kernel.
function filter(table, form) {
  const chosen = [...form.querySelectorAll("select")].filter(select => select.selectedIndex > 0);
  const rows = [...table.tBodies[0].rows];
  rows.forEach(row => row.hidden = chosen.some(({name, value}) => (row.dataset[name] ?? value) !== value));
  const shown = rows.filter(row => !row.hidden).length;
  document.getElementById(`${table.id}-count`).textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
}

async function save(image, kind) {
  let href = image.src;
  if (kind === "png") {
    const scale = 4;
    const picture = Object.assign(new Image(), {src: image.src});
    await picture.decode();
    const canvas = Object.assign(document.createElement("canvas"), {width: scale * picture.width, height: scale * picture.height});
    canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
    href = canvas.toDataURL("image/png");
  }
  Object.assign(document.createElement("a"), {href, download: `${image.dataset.name}.${kind}`}).click();
}

const form = document.getElementById("filters");
for (const table of document.querySelectorAll("#problems, #cases")) {
  sortOnClick(table);
  filter(table, form);
  form.addEventListener("change", () => filter(table, form));
}
for (const button of document.querySelectorAll("figcaption button")) {
  button.addEventListener("click", () => save(button.closest("figure").querySelector("img"), button.value));
}
