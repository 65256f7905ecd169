"use strict";
// How well a cluster answers a word. The best come first.
const [NONE, MENTIONED, BY_PATTERN, HAS_NODE, NAMED] = [0, 1, 2, 3, 4];
const POSIX = { digit: "0-9", lower: "a-z", alpha: "a-zA-Z", alnum: "a-zA-Z0-9", xdigit: "0-9a-fA-F" };
const shortName = (name) => name.split(".")[0];

// Whether some name in a range such as dgx-[01-04,07] passes the test.
function someName(term, word, test) {
  const [prefix, spans, suffix] = term.toLowerCase().split(/[[\]]/);
  if (spans === undefined) return test(prefix);
  const letters = (text) => text.replace(/\d+/g, "");
  if (!letters(prefix + suffix).includes(letters(shortName(word)))) return false;
  return spans.split(",").some((span) => {
    const [first, last = first] = span.split("-");
    for (let number = Number(first); number <= Number(last); number++) {
      if (test(prefix + String(number).padStart(first.length, "0") + suffix)) return true;
    }
    return false;
  });
}

// RE2's syntax as far as JavaScript lacks it. Null for a pattern that cannot be searched.
function compiled(pattern) {
  const source = pattern
    .replace(/\[:(\w+):\]/g, (whole, name) => POSIX[name] ?? whole)
    .replaceAll("(?P<", "(?<")
    .replaceAll("(?i)", "");
  try {
    return new RegExp(`^(?:${source})$`, "i");
  } catch {
    return null;
  }
}

function poolsOf(cluster) {
  cluster.pools ??= JSON.parse(cluster.nodes).map(([name, foundBy, terms]) =>
    foundBy === "name" ? { name, terms } : { name, terms: [], pattern: compiled(terms[0]) },
  );
  return cluster.pools;
}

// Either the word or the node's name may have a domain that the other lacks.
function poolRank(pool, word) {
  const isNode = (name) => name === word || name === shortName(word) || shortName(name) === word;
  if (pool.terms.some((term) => someName(term, word, isNode))) return HAS_NODE;
  // A pattern that takes any name would answer every word.
  const fits = (name) => pool.pattern?.test(name) && !pool.pattern.test("no-such-node");
  if (word.length <= 253 && (fits(word) || fits(shortName(word)))) return BY_PATTERN;
  const holds = (term) => someName(term, word, (name) => name.includes(word));
  return /\d/.test(word) && pool.terms.some(holds) ? MENTIONED : NONE;
}

// The rank of a cluster that answers every word, and the node that each of its pools has.
function answer(cluster, words) {
  const found = new Map();
  let best = MENTIONED;
  for (const word of words) {
    let rank = cluster.words.includes(word) ? MENTIONED : NONE;
    if (cluster.name.toLowerCase() === word) rank = NAMED;
    for (const pool of poolsOf(cluster)) {
      const own = poolRank(pool, word);
      if (own >= BY_PATTERN) found.set(pool.name, `${own === HAS_NODE ? "Has" : "Would take"} node ${word}`);
      rank = Math.max(rank, own);
    }
    if (rank === NONE) return { rank, found: new Map() };
    best = Math.max(best, rank);
  }
  return { rank: best, found };
}
