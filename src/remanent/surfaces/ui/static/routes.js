// Addresses: #/view/id?parameters. The chosen spaces go along from one view to the next.

/** @returns {import("./types.js").Route} */
export function here() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  const decoded = new URLSearchParams(`id=${id}`).get("id") ?? ""; // unlike decodeURIComponent, this takes any text
  return { view: view || "known", id: decoded, parameters: new URLSearchParams(query.join("?")) };
}

export const chosenSpaces = () => here().parameters.getAll("space");

/** The `space` argument for a read. */
export const scope = () => (chosenSpaces().length ? chosenSpaces() : ["/"]);

/** @param {string} view @param {any} parameters anything that URLSearchParams takes */
export function address(view, id = "", parameters = {}, spaces = chosenSpaces()) {
  const query = new URLSearchParams([...new URLSearchParams(parameters)].filter(([, value]) => value));
  query.delete("space");
  for (const space of spaces) query.append("space", space);
  return `#/${view}${id && `/${encodeURIComponent(id)}`}${String(query) && `?${query}`}`;
}

/** Draws the view at an address, even if it is the present one. @param {string} to */
export function go(to) {
  if (to !== location.hash) history.pushState(null, "", to);
  dispatchEvent(new CustomEvent("redraw"));
}

/** Changes the address of the view that is shown, without drawing it again. @param {string} to */
export function readdress(to, { back = false } = {}) {
  history[back && to !== location.hash ? "pushState" : "replaceState"](null, "", to);
  dispatchEvent(new CustomEvent("readdressed"));
}
