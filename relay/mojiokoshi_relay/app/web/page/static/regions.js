// The server renders and escapes all HTML. A region is an element whose content it may replace.
export function showRegions(regions) {
  for (const [id, html] of Object.entries(regions)) {
    const region = document.getElementById(id);
    if (!region) continue;
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    const scrolled = [...region.querySelectorAll("[id]")].map((each) => [each.id, each.scrollTop]);
    region.innerHTML = html;
    for (const [each, top] of scrolled) if (top) document.getElementById(each)?.scrollTo({ top });
    const next = region.querySelector("[autofocus]") ?? (focused && document.getElementById(focused));
    if (next) next.focus({ preventScroll: !next.autofocus });
  }
}
