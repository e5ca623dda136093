// Talking to the workbench, and keeping the page as the workbench says that it is.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Handle an event on every element that matches, now or later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

const STOPPED = "The workbench has stopped. Start it again, and your work will be there.";
const toast = one("#toast");
let toastTimer;

export function tell({ said, problem, can_undo, stays }) {
  if (!(said || problem)) return;
  one("p", toast).textContent = one("#spoken").textContent = problem || said;
  one("[data-do]", toast).hidden = !can_undo;
  toast.classList.toggle("problem", Boolean(problem));
  toast.hidden = false;
  clearTimeout(toastTimer);
  if (!problem && !stays) toastTimer = setTimeout(() => (toast.hidden = true), 6000);
}

export async function send(address, options) {
  try {
    const response = await fetch(address, options);
    return response.ok ? await response.json() : { problem: "That did not work. The terminal says why." };
  } catch {
    return { problem: STOPPED };
  }
}

export const ask = (name, given = {}) => send(`/do/${name}`, { method: "POST", body: JSON.stringify(given) });

let last = Promise.resolve();

/** One thing at a time, so that quick keys act in order, and an old screen never follows a new one. */
export function inTurn(job) {
  last = last.then(job).catch(reportError);
  return last;
}

/** Call it in turn. */
export async function act(name, given) {
  const reply = await ask(name, given);
  await redraw();
  tell(reply);
  return reply;
}

export const refresh = () => inTurn(redraw);

/** While any of these is true, news of the workbench's own making leaves the photos where they are. */
export const holds = [];

let latest, updates;

export async function watch() {
  await refresh();
  for (let beat = 1; ; beat++) {
    await pause(250);
    if (latest.is_busy) await ask("wait_for_news", { announced: latest.announced });
    // At rest it looks now and then, for what was done in another tab.
    else if (beat % 12 || document.hidden) continue;
    await inTurn(() => redraw(true));
  }
}

async function redraw(isPoll = false) {
  const screen = (latest = await send(`/screen${location.search}`));
  if (screen.problem) return tell(screen);
  if (one("p", toast).textContent === STOPPED) toast.hidden = true;
  const isHeld = isPoll && holds.some((holding) => holding());
  document.dispatchEvent(new Event("drawing"));
  for (const [id, html] of Object.entries(screen.regions)) {
    if (id === "main" && isHeld) continue;
    const fresh = document.createElement("template");
    fresh.innerHTML = html;
    morphChildren(one(`#${id}`), fresh.content);
  }
  if (document.body.dataset.view !== screen.view) one("[autofocus]", one("#main"))?.focus();
  document.body.dataset.view = screen.view;
  document.dispatchEvent(new Event("drawn"));
  if (isHeld) return;
  if (screen.updates > updates) {
    one("#spoken").textContent = "The model is updated.";
    if (one("#improvement")) scrollTo(0, 0);
    else tell({ said: "The model is updated" });
  }
  updates = screen.updates;
}

// Nodes are changed in place, so that focus, scrolling and loaded pictures stay. Scripts fill what is `data-own`.
function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const byId = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let place = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    while (node.id && byId.has(node.id) && place && !place.id) [place] = [place.nextSibling, place.remove()];
    const match = node.id ? byId.get(node.id) : place?.nodeName === node.nodeName && !place.id && place;
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match || node, place);
    if (match) morph(match, node);
  }
  while (place) [place] = [place.nextSibling, place.remove()];
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh) || (old.hasAttribute?.("data-own") && fresh.hasAttribute("data-own"))) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh);
}

/** Resolves to whether the user said yes. */
export function question(title, text, yes) {
  const dialog = one("#question");
  one("h2", dialog).textContent = title;
  one("p", dialog).textContent = text;
  one(".danger", dialog).textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }),
  );
}
