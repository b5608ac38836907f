"use strict";
const PAGE = 50;
const element = (id) => document.getElementById(id);
const findings = [...element("list").children];
let limit = PAGE;
let texts, scripts;

function show() {
  const words = element("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const status = element("status").value;
  if (words.length) texts ??= findings.map(searchable);
  let matches = 0;
  findings.forEach((finding, index) => {
    const match = (!status || finding.dataset.status === status) && words.every((w) => texts[index].includes(w));
    finding.hidden = !match || ++matches > limit;
  });
  element("shown").value = `${Math.min(limit, matches)} of ${matches.toLocaleString("en")} shown`;
  element("more").hidden = matches <= limit;
}

function searchable(finding) {
  const parts = finding.querySelectorAll("summary, dd:not(:last-child)");  // all but the script
  return [...parts].map((part) => part.textContent).join(" ").toLowerCase();
}

async function unpack() {
  const bytes = Uint8Array.from(atob(element("packed").content.textContent), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function followLink() {
  const linked = element(location.hash.slice(1));
  if (linked?.matches(".finding")) {
    Object.assign(linked, { hidden: false, open: true }).scrollIntoView();
  }
}

element("list").addEventListener("toggle", async ({ target }) => {
  const script = target.querySelector("[data-packed]");
  if (script && target.open) script.textContent = (await (scripts ??= unpack()))[script.dataset.packed];
}, true);
element("filters").addEventListener("input", () => { limit = PAGE; show(); });
element("more").addEventListener("click", () => { limit *= 4; show(); });
addEventListener("hashchange", followLink);

element("filters").hidden = !findings.length;
show();
element("list").className = "paged";
followLink();
