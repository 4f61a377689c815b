// @ts-check
// The slider. Each of its places is an address, which the server renders.
import { all, on } from "./dom.js";
import { visit } from "./live.js";

/** A whole history plays in about this many frames. */
const frames = 150;
const frameMilliseconds = 80;

let isLoading = false;
let isPlaying = false;

const sliders = () => /** @type {HTMLInputElement[]} */ (all("#slider"));

/**
 * Has one request under way at a time, and skips the places that the slider has passed meanwhile.
 * @param {HTMLInputElement} slider
 */
async function follow(slider) {
  if (isLoading) return;
  isLoading = true;
  for (let shown = ""; shown !== slider.value; ) {
    shown = slider.value;
    const address = new URL(location.href);
    if (shown === slider.max) address.searchParams.delete("at");
    else address.searchParams.set("at", shown);
    // Browsers also limit how often an address may be replaced.
    await Promise.all([visit(address, "replaceState"), new Promise((resolve) => setTimeout(resolve, frameMilliseconds))]);
  }
  isLoading = false;
}

/** @param {number} events is how far, and negative for back. */
export function step(events) {
  for (const slider of sliders()) {
    setPlaying(false);
    slider.valueAsNumber += events;
    follow(slider);
  }
}

/** @param {boolean} playing */
function setPlaying(playing) {
  isPlaying = playing;
  all("#play").forEach((button) => button.setAttribute("aria-pressed", String(playing)));
}

on("input", "#slider", (/** @type {HTMLInputElement} */ slider) => {
  setPlaying(false);
  follow(slider);
});

on("click", "#play", async () => {
  const [slider] = sliders();
  if (isPlaying || isLoading) return setPlaying(false);
  setPlaying(true);
  let at = slider.value === slider.max ? 0 : slider.valueAsNumber;
  // The last frame is the end, even if the history grows while it is shown.
  for (let isLast = false; isPlaying && slider.isConnected && !isLast; ) {
    slider.valueAsNumber = at += Math.ceil(Number(slider.max) / frames);
    isLast = at >= Number(slider.max);
    await follow(slider);
  }
  setPlaying(false);
});

on("click", "#replay a", () => setPlaying(false));

document.addEventListener("rendered", () => {
  if (!isLoading) sliders().forEach((slider) => (slider.value = slider.defaultValue));
});
