// Addresses: #/view/id?parameters. The chosen spaces go along from one view to the next.

export function here() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, id = ""] = path.split("/");
  const decoded = new URLSearchParams(`id=${id}`).get("id"); // unlike decodeURIComponent, this takes any text
  return { view: view || "search", id: decoded, parameters: new URLSearchParams(query.join("?")) };
}

export function chosenSpaces() {
  return here().parameters.getAll("space");
}

/** The `space` argument for a read. */
export function scope() {
  return chosenSpaces().length ? chosenSpaces() : ["/"];
}

export function address(view, id = "", parameters = {}, spaces = chosenSpaces()) {
  const query = new URLSearchParams([...new URLSearchParams(parameters)].filter(([, value]) => value));
  query.delete("space");
  spaces.forEach((space) => query.append("space", space));
  return `#/${view}${id && "/" + encodeURIComponent(id)}${String(query) && "?" + query}`;
}

/** Draws the view at an address, even if it is the present one, and then calls `after`. */
export function go(to, after) {
  if (to !== location.hash) history.pushState(null, "", to);
  dispatchEvent(new CustomEvent("redraw", { detail: after }));
}
