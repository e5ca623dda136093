// Choosing photos and saying what they are, by mouse, finger or keyboard.

import { answerer, showAnswer } from "./answers.js";
import { act, all, counted, holds, inTurn, on, one } from "./page.js";
import { pickClass } from "./picker.js";

const TILE = ".tile[role]";
const chosen = new Set();
let anchor, cursor, place = -1;

holds.push(() => document.body.dataset.view === "photos" && (chosen.size > 0 || one("#picker").open));

const focused = () => document.activeElement.closest(TILE);
const targets = () => (chosen.size ? [...chosen] : [focused()].filter(Boolean));

function paint() {
  for (const tile of chosen) if (!tile.isConnected) chosen.delete(tile);
  for (const group of all(".group")) {
    const tiles = all(TILE, group);
    const stop = tiles.includes(cursor) ? cursor : tiles[0];
    for (const tile of tiles) Object.assign(tile, { ariaSelected: chosen.has(tile), tabIndex: tile === stop ? 0 : -1 });
  }
  one("#selection").hidden = !chosen.size;
  one("#chosen").textContent = counted(chosen.size, "photo");
}

function choose(tiles, isChosen = true) {
  for (const tile of tiles) isChosen ? chosen.add(tile) : chosen.delete(tile);
  paint();
}

function run(from, to) {
  const tiles = all(TILE);
  const [first, last] = [tiles.includes(from) ? from : to, to].map((tile) => tiles.indexOf(tile)).sort((a, b) => a - b);
  return tiles.slice(first, last + 1);
}

/** With no class given, each photo keeps the one that it is shown with. Call it in turn. */
async function label(tiles, key) {
  if (!tiles.length) return;
  const labels = Object.fromEntries(tiles.map(({ dataset }) => [dataset.photo, key ?? dataset.label]));
  const first = all(TILE).findIndex((tile) => tiles.includes(tile));
  if ((await act("label", { labels })).problem) return;
  choose([...chosen], false);
  (all(TILE)[first] ?? all(TILE).at(-1))?.focus({ preventScroll: true });
}

const closer = one("#closer");
const answerCloser = answerer((reply) => showAnswer(one(".answer", closer), reply));
closer.addEventListener("close", () => answerCloser(null));

function lookCloser(tile) {
  if (!tile) return;
  one("h2", closer).textContent = one(".file", tile).textContent;
  one("img", closer).replaceWith(Object.assign(new Image(), { src: `/photos/large/${tile.dataset.photo}`, alt: "" }));
  one(".answer", closer).textContent = "Looking at the photo…";
  closer.showModal();
  answerCloser(tile.dataset.photo);
}

const actions = {
  confirm: () => inTurn(() => label(targets())),
  none: () => inTurn(() => label(targets(), "none")),
  "confirm-group"(button) {
    const tiles = all(TILE, button.closest(".group"));
    inTurn(() => label(tiles));
  },
  async correct() {
    const tiles = targets();
    if (!tiles.length) return;
    const others = tiles.flatMap(({ dataset }) => dataset.likeliest.split(" ").filter((key) => key !== dataset.label));
    const key = await pickClass(`Change ${counted(tiles.length, "photo")} to…`, others);
    if (key) inTurn(() => label(tiles, key));
  },
  look: () => lookCloser(focused() ?? targets().at(-1)),
  clear: () => choose([...chosen], false),
  group: () => focused() && choose(all(TILE, focused().parentElement)),
  toggle: () => focused() && choose([(anchor = focused())], !chosen.has(anchor)),
};
const KEYS = { enter: "confirm", c: "correct", n: "none", l: "look", escape: "clear", a: "group", " ": "toggle" };

function neighbour(tile, key) {
  const tiles = all(TILE);
  const isBack = key === "ArrowLeft" || key === "ArrowUp";
  const beyond = isBack ? tiles.slice(0, tiles.indexOf(tile)).reverse() : tiles.slice(tiles.indexOf(tile) + 1);
  if (key === "ArrowLeft" || key === "ArrowRight") return beyond[0];
  const box = (each) => each.getBoundingClientRect();
  const top = beyond.map((each) => box(each).top).find((own) => own !== box(tile).top);
  const across = (each) => Math.abs(box(each).left - box(tile).left);
  return beyond.filter((each) => box(each).top === top).sort((a, b) => across(a) - across(b))[0];
}

document.addEventListener("keydown", (event) => {
  if (one("dialog[open]") || event.target.matches("input, textarea, select") || event.altKey) return;
  const [tile, key] = [focused(), event.key.toLowerCase()];
  if (event.key.startsWith("Arrow") && (tile || event.key === "ArrowRight")) {
    const next = tile ? neighbour(tile, event.key) : one(TILE);
    if (!next) return;
    event.preventDefault();
    if (event.shiftKey && tile) choose(run(tile, next));
    next.focus();
  } else if (KEYS[key] && (tile || (chosen.size && key !== "enter" && key !== " "))) {
    if ((event.ctrlKey || event.metaKey) && key !== "a") return;
    event.preventDefault();
    actions[KEYS[key]]();
  }
});

on("click", TILE, (tile, event) => {
  if (event.shiftKey) choose(run(anchor, tile));
  else choose([(anchor = tile)], !chosen.has(tile));
});
on("dblclick", TILE, lookCloser);
on("focusin", TILE, (tile) => {
  cursor = tile;
  paint();
});
// The second click of a double one would confirm photos that have only just appeared.
on("click", "[data-photos]", (button, event) => event.detail < 2 && actions[button.dataset.photos](button));

let dragged = [];
on("dragstart", TILE, (tile) => (dragged = chosen.has(tile) ? [...chosen] : [tile]));
on("dragend", TILE, () => (dragged = []));
on("dragleave", "[data-takes]", (link) => link.classList.remove("target"));
on("dragover", "[data-takes]", (link, event) => {
  if (!dragged.length) return;
  event.preventDefault();
  link.classList.add("target");
});
on("drop", "[data-takes]", (link) => {
  const tiles = dragged;
  inTurn(() => label(tiles, link.dataset.takes));
});

document.addEventListener("drawing", () => (place = all(TILE).indexOf(focused())));
document.addEventListener("drawn", () => {
  paint();
  if (place >= 0 && !focused()) (cursor.isConnected ? cursor : all(TILE)[place])?.focus({ preventScroll: true });
});
