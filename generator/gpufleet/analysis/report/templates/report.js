const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const search = byId("search");
const filter = byId("filter");
const moreButtons = document.querySelectorAll(".more");
const pageSize = Number(byId("clusters").dataset.pageSize);
const sections = [...byId("clusters").children];
const clusters = [...document.querySelectorAll("#index tbody tr")].map((row, index) => ({
  row,
  section: sections[index],
  name: row.cells[0].textContent,
  ...row.dataset,
}));
let limit = pageSize;
let matching = clusters;
// Typing on changes the search's entry in the history, and adds none.
let isTyping = false;

const linked = () => clusters.find((cluster) => `#${cluster.section.id}` === location.hash);

function show(cluster, visible) {
  const held = visible && cluster.section.querySelector(":scope > noscript");
  if (held) cluster.section.innerHTML = held.textContent;
  if (cluster.row.hidden === visible) cluster.row.hidden = !visible;
  if (cluster.section.hidden === visible) cluster.section.hidden = !visible;
}

function markPools(cluster) {
  for (const pool of cluster.section.querySelectorAll(".pool")) {
    const said = cluster.found.get(pool.dataset.pool);
    pool.querySelector(".found")?.remove();
    pool.toggleAttribute("data-found", Boolean(said));
    if (said) {
      const note = Object.assign(document.createElement("p"), { className: "found", textContent: said });
      pool.querySelector("h4").after(note);
    }
  }
}

// In the document too, so that the keyboard and a printer get the same order.
function arrange(elements) {
  const follows = (a, b) => a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING;
  if (!elements.every((element, index) => !index || follows(elements[index - 1], element))) {
    elements[0].parentNode.prepend(...elements);
  }
}

function tell(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

function unsearched() {
  const names = (found) => found.map((c) => c.name).slice(0, 10).join(", ") + (found[10] ? " and more" : "");
  const unbuilt = clusters.filter((cluster) => "unbuilt" in cluster);
  const odd = clusters.filter((cluster) => poolsOf(cluster).some((pool) => pool.pattern === null));
  return [
    unbuilt.length && `Nodes and cards were not searched in specs that could not be built: ${names(unbuilt)}.`,
    odd.length && `A node pattern could not be searched in ${names(odd)}.`,
  ].filter(Boolean).join(" ");
}

function update(most = limit) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const cluster of clusters) Object.assign(cluster, answer(cluster, words));
  matching = clusters
    .filter((cluster) => cluster.rank && (!filter.value || filter.value.includes(cluster.status)))
    .sort((a, b) => b.rank - a.rank);
  // The cluster in the address shows, whatever the search and the page size say.
  const shown = new Set([...matching.slice(0, most), linked()].filter(Boolean));
  for (const cluster of clusters) show(cluster, shown.has(cluster));
  shown.forEach(markPools);
  arrange([...shown].map((cluster) => cluster.row));
  arrange([...shown].map((cluster) => cluster.section));
  let said = "";
  if (words.length || filter.value) {
    said = `${number(matching.length)} of ${number(clusters.length)} match`;
    if (!matching.length) said = "No cluster matches";
  }
  byId("matches").textContent = said;
  byId("overview").hidden = words.length > 0;
  tell("unsearched", words.length ? unsearched() : "");
  const isMissing = location.hash.startsWith("#cluster-") && !linked();
  tell("missing", isMissing ? `This report has no cluster "${location.hash.slice(9)}".` : "");
  const left = matching.filter((cluster) => !shown.has(cluster)).length;
  for (const button of moreButtons) {
    button.hidden = left === 0;
    button.textContent = `Show ${Math.min(left, pageSize)} more of ${number(left)}`;
  }
}

function writeAddress(hash, isNewEntry) {
  const view = { q: search.value, only: filter.value, show: limit > pageSize ? limit : "" };
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  address.hash = hash;
  try {
    history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
  } catch {
    // A viewer that embeds the page may forbid it.
  }
}

function readAddress() {
  const view = new URLSearchParams(location.search);
  search.value = view.get("q") ?? "";
  filter.value = view.get("only") ?? "";
  if (filter.selectedIndex < 0) filter.value = "";
  limit = Math.max(Number(view.get("show")) || 0, pageSize);
  isTyping = false;
  update();
  followLink();
}

function followLink() {
  const section = linked()?.section;
  if (!section) return byId("missing").hidden || scrollTo(0, 0);
  section.scrollIntoView();
  section.querySelector("[data-found]")?.scrollIntoView({ block: "nearest" });
  section.focus({ preventScroll: true });
}

function restart(isNewEntry) {
  limit = pageSize;
  writeAddress("", isNewEntry);
  update();
}

function clear(resetsFilter) {
  const hasChanged = search.value || (resetsFilter && (filter.value || location.hash));
  search.value = "";
  if (resetsFilter) filter.value = "";
  isTyping = false;
  if (hasChanged) restart(true);
  if (hasChanged || resetsFilter) scrollTo(0, 0);
}

function setTheme(theme) {
  if (theme === "light" || theme === "dark") document.documentElement.style.colorScheme = theme;
  const chosen = document.documentElement.style.colorScheme;
  byId("theme").ariaPressed = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

// A browser may refuse storage to a file, or in a private window.
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("gpufleet-theme", theme);
    return localStorage.getItem("gpufleet-theme");
  } catch {
    return theme;
  }
}

search.addEventListener("input", () => {
  restart(!isTyping);
  isTyping = true;
  scrollTo(0, 0);
});
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && matching.length) {
    location.hash = matching[0].section.id;
    followLink();
  }
});
filter.addEventListener("change", () => restart(true));
for (const button of moreButtons) {
  button.addEventListener("click", () => {
    const next = matching.find((cluster) => cluster.row.hidden);
    limit += pageSize;
    writeAddress(location.hash, false);
    update();
    (button.closest("#list") ? next.row.querySelector("a") : next.section).focus();
  });
}
document.querySelector("h1 a").addEventListener("click", (event) => {
  event.preventDefault();
  clear(true);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") clear(false);
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && event.target !== search) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
// A link to a cluster fires this too.
addEventListener("popstate", readAddress);
addEventListener("beforeprint", () => update(Infinity));
addEventListener("afterprint", () => update());
byId("theme").addEventListener("click", () => {
  setTheme(storedTheme(byId("theme").ariaPressed === "true" ? "light" : "dark"));
});

setTheme(storedTheme());
byId("controls").hidden = filter.hidden = clusters.length === 0;
readAddress();
