// Asks the daemon for its view several times a second, and hands that to each part of the page.

import { ask, state } from "./api.js";
import { showBedside } from "./bedside.js";
import { $ } from "./dom.js";
import { showEvents, showMisses } from "./events.js";
import { showLive } from "./live.js";
import { showSounds } from "./sounds.js";
import { showProofs, showStatus } from "./status.js";
import { showTaught } from "./teaching.js";

const POLL_MS = 320;

async function poll() {
  const source = $("source").value;
  const brief = $("bedside").open;
  const after = source === state.view.source && !state.trouble ? state.view.step : 0;
  const query = new URLSearchParams({ source, after, label: state.chosen, brief });
  const askedAt = performance.now();
  try {
    state.view = { ...state.view, ...(await ask(`api/live?${query}`, {}, 4)), askedAt };
    state.trouble = "";
  } catch (error) {
    state.trouble = error.message;
    state.view.askedAt = askedAt;
    state.view.step = 0;
  }
  setTimeout(poll, POLL_MS); // first, so that no mistake in drawing can stop the alarms
  showStatus();
  showBedside();
  if (brief) return;
  if (!state.trouble) showLive();
  for (const show of [showSounds, showEvents, showMisses, showTaught, showProofs]) show();
}

poll();
