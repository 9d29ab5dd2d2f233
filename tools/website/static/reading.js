// A table of sentences or formulas has no room on a phone. course.css stacks the cells of those marked here.
for (const table of document.querySelectorAll("article table")) {
  const heads = [...table.querySelectorAll("th")], cells = [...table.querySelectorAll("td")];
  const wordy = cells.filter((cell) => cell.textContent.length > 60);
  wordy.forEach((cell) => cell.classList.add("wordy"));
  const words = heads.length > 2 ? cells.some((cell) => cell.textContent.length > 30) : wordy.length;
  if (!words && !(heads.length === 2 && table.querySelector(".math"))) continue;
  table.classList.add("stacks");
  if (heads.length < 3) continue;
  table.classList.add("labelled");
  for (const cell of cells.filter((cell) => cell.cellIndex && cell.textContent.trim())) {
    const label = Object.assign(document.createElement("span"), {className: "column"});
    label.innerHTML = heads[cell.cellIndex].firstElementChild?.innerHTML ?? "";
    (cell.firstElementChild ?? cell).prepend(label);
  }
}

// On a phone, the list of a page's headings would stay open over the heading that was chosen.
document.addEventListener("click", ({target}) => target.closest("dialog a[href^='#']")?.closest("dialog").close());
