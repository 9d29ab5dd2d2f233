// Sphinx ranks alike every page that has the word in some heading. This puts first the page that is about it.
var Scorer = {
  score: ([page, title, , , score]) => {
    const plain = (text) => ` ${text.toLowerCase().replace(/[^a-z0-9]+/g, " ").trim()} `;
    const typed = [...document.querySelectorAll("input[name=q]")].find((box) => box.matches("dialog[open] *"));
    const query = plain(typed?.value ?? new URLSearchParams(location.search).get("q") ?? "");
    const name = plain(page.replace(/.*\/(\d\d_)?/, ""));
    const about = (name === query ? 40 : 0) + (plain(title).includes(query) ? 20 : 0);
    return score + about + (page.startsWith("exercises/") ? -2 : 0);
  },
  objNameMatch: 0, objPartialMatch: 0, objPrio: {}, objPrioDefault: 0,
  title: 15, partialTitle: 7, term: 5, partialTerm: 2,
};
