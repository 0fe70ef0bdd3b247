// Keeps the link form's ticks current. A tick that the person has changed stays as they left it.
import { notify, post } from "./forms.js";
import { showRegions } from "./regions.js";

const REGION = "link-destinations";
// A destination's hours may begin or end while the page is open.
const REFRESH_MS = 30_000;
const form = document.getElementById("link-form");
const byHand = new Map();
let shown = { query: null, html: null };

function query() {
  const fields = new FormData(form);
  return String(new URLSearchParams({ title: fields.get("title"), source: fields.get("source") ?? "" }));
}

async function refresh() {
  const asked = query();
  const { regions } = await post("/link/destinations", asked);
  if (asked !== query()) return;
  if (regions[REGION] !== shown.html) showRegions(regions);
  shown = { query: asked, html: regions[REGION] };
  for (const box of form.querySelectorAll("[name=destination]")) {
    box.checked = byHand.get(box.value) ?? box.defaultChecked;
  }
}

// The banner says so if the relay does not answer.
const refreshQuietly = () => document.hidden || refresh().catch(() => {});

form.addEventListener("input", ({ target }) => {
  if (target.name === "destination") byHand.set(target.value, target.checked);
  else refreshQuietly();
});

form.addEventListener("submit", (event) => {
  if (shown.query === query()) return;
  // These ticks were set for another title or source.
  event.preventDefault();
  event.stopPropagation();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  refresh()
    .finally(() => (form.ariaBusy = null))
    .then(() => form.requestSubmit(), (error) => notify(error.message, "bad"));
});

document.addEventListener("visibilitychange", refreshQuietly);
setInterval(refreshQuietly, REFRESH_MS);
