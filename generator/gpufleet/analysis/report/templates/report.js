"use strict";
const byId = (id) => document.getElementById(id);
const search = byId("search");
const filter = byId("filter");
const moreButtons = document.querySelectorAll(".more");
const pageSize = Number(byId("clusters").dataset.pageSize);
const sections = [...byId("clusters").children];
const clusters = [...document.querySelectorAll("#index tbody tr")].map((row, index) => ({
  row,
  section: sections[index],
  ...row.dataset,
}));
let limit = pageSize;
let matching = clusters;

// Whether a name in a range such as dgx-[01-04,07] holds the word.
function rangeHolds(term, word) {
  const [prefix, spans, suffix] = term.toLowerCase().split(/[[\]]/);
  const letters = (text) => text.replace(/\d+/g, "");
  if (!spans || !letters(prefix + suffix).includes(letters(word))) return false;
  return spans.split(",").some((span) => {
    const [first, last = first] = span.split("-");
    for (let number = Number(first); number <= Number(last); number++) {
      if ((prefix + String(number).padStart(first.length, "0") + suffix).includes(word)) return true;
    }
    return false;
  });
}

function holds(cluster, word) {
  if (cluster.words.includes(word)) return true;
  return /\d/.test(word) && cluster.nodes.split(" ").some((term) => rangeHolds(term, word));
}

function show(cluster, visible) {
  const held = visible && cluster.section.querySelector(":scope > noscript");
  if (held) cluster.section.innerHTML = held.textContent;
  if (cluster.row.hidden === visible) cluster.row.hidden = !visible;
  if (cluster.section.hidden === visible) cluster.section.hidden = !visible;
}

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (cluster) => !filter.value || filter.value.includes(cluster.status);
  matching = clusters.filter((c) => fits(c) && words.every((word) => holds(c, word)));
  // A cluster whose whole name is typed is listed, however many others mention it.
  const named = matching.filter((c) => c.section.id === `cluster-${words[0]}`);
  const shown = new Set([...matching.slice(0, limit), ...named]);
  for (const cluster of clusters) show(cluster, shown.has(cluster));
  const number = (n) => n.toLocaleString("en");
  let said = "";
  if (words.length || filter.value) {
    said = `${number(matching.length)} of ${number(clusters.length)} match`;
    if (!matching.length) said = "No cluster matches";
  }
  byId("matches").textContent = said;
  byId("overview").hidden = words.length > 0;
  const left = matching.length - shown.size;
  for (const button of moreButtons) {
    button.hidden = left === 0;
    button.textContent = `Show ${Math.min(left, pageSize)} more of ${number(left)}`;
  }
}

function restart() {
  limit = pageSize;
  update();
  scrollTo(0, 0);
}

// A link may name a cluster that the search or the page size hides.
function followLink() {
  const cluster = clusters.find((c) => `#${c.section.id}` === location.hash);
  if (!cluster) return;
  show(cluster, true);
  cluster.section.scrollIntoView();
  cluster.section.focus({ preventScroll: true });
}

function isDark() {
  const chosen = document.documentElement.style.colorScheme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

search.addEventListener("input", restart);
search.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    search.value = "";
    restart();
  } else if (event.key === "Enter" && matching.length) {
    const named = matching.find((c) => c.section.id === `cluster-${search.value.trim()}`);
    location.hash = (named ?? matching[0]).section.id;
    followLink();
  }
});
filter.addEventListener("change", () => {
  limit = pageSize;
  update();
});
for (const button of moreButtons) {
  button.addEventListener("click", () => {
    const next = matching[limit];
    limit += pageSize;
    update();
    (button.closest("#list") ? next.row.querySelector("a") : next.section).focus();
  });
}
addEventListener("keydown", (event) => {
  const isShortcut = event.key === "/" && !event.ctrlKey && !event.metaKey;
  if (isShortcut && event.target !== search) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
addEventListener("hashchange", followLink);
byId("theme").addEventListener("click", () => {
  document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
  byId("theme").ariaPressed = isDark();
});

byId("theme").ariaPressed = isDark();
byId("controls").hidden = filter.hidden = clusters.length === 0;
update();
followLink();
