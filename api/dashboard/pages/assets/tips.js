// @ts-check
// Says at once what a bar or a tick stands for: its data-says, under its data-at.
import { on } from "./dom.js";
import { clock } from "./times.js";

const tip = Object.assign(document.createElement("div"), { id: "tip", hidden: true });
document.body.append(tip);

on("pointerover", "[data-says]", (element) => {
  const { at, says = "" } = element.dataset;
  tip.textContent = at ? `${clock(new Date(at))}\n${says}` : says;
  tip.hidden = false;
  tip.style.left = "0";
  const over = element.getBoundingClientRect();
  tip.style.left = `${Math.max(8, Math.min(innerWidth - tip.offsetWidth - 8, over.x + (over.width - tip.offsetWidth) / 2))}px`;
  tip.style.top = `${over.y - tip.offsetHeight - 6}px`;
});

for (const type of ["pointerout", "click", "scroll"]) document.addEventListener(type, () => (tip.hidden = true), true);
