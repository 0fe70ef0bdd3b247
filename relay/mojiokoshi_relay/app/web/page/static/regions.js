// The server renders and escapes all HTML. A region is an element whose content it may replace.
export function showRegions(regions) {
  for (const [id, html] of Object.entries(regions)) {
    const region = document.getElementById(id);
    if (!region) continue;
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    region.innerHTML = html;
    const next = region.querySelector("[autofocus]") ?? (focused && document.getElementById(focused));
    if (next) next.focus({ preventScroll: !next.autofocus });
  }
}
