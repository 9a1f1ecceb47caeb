// The bedside mode: a dark screen that stays awake, and flashes for an alarm or the door.

import { act, state } from "./api.js";
import { $, clockTime, setText } from "./dom.js";
import { deafness, describe, limits } from "./status.js";

const DOOR_FLASH_MS = 120_000; // after this the caller has gone, and the news only stays lit
const DOOR_KEPT_MS = 8 * 3_600_000;
const TROUBLE_MS = 30_000; // a shorter break must not wake anyone
const TRIAL_MS = 4000;
const KEEP_IT_ON = "Switch off this device's screen timeout, or it will sleep and not flash.";
const screen = $("bedside");
let lock = null;
let troubleAt = 0;
let trialAt = 0;

async function stayAwake() {
  if (!screen.open || document.hidden || (lock && !lock.released)) return;
  const say = (text, isAwake) => {
    setText($("awake"), text);
    $("awake").className = isAwake ? "" : "warning";
  };
  if (!navigator.wakeLock) {
    const cause = isSecureContext ? "in this browser" : "over plain HTTP";
    say(`This page cannot keep the screen awake ${cause}. ${KEEP_IT_ON}`, false);
    return;
  }
  const refused = () => say(`The browser will not keep the screen awake, perhaps to save the battery. ${KEEP_IT_ON}`, false);
  try {
    lock = await navigator.wakeLock.request("screen");
    lock.onrelease = refused;
    say("The screen stays awake while this page is in front. Keep the device plugged in and bright.", true);
    if (!screen.open) lock.release();
  } catch {
    refused();
  }
}

// What to show: the screen's kind, a title, lines of text, and the notices that Dismiss ends.
function news() {
  const { sources, notices, now } = state.view;
  const troubles = state.trouble ? [state.trouble] : deafness();
  troubleAt = troubles.length ? troubleAt || Date.now() : 0;
  const alarms = notices.filter((x) => x.kind === "alarm");
  const sounding = sources.flatMap((x) => x.alarms.map((name) => `${name} in ${x.title}`));
  const doors = notices.filter((x) => x.kind === "door" && now - x.time < DOOR_KEPT_MS);
  const outages = notices.filter((x) => x.kind !== "alarm" && x.kind !== "door");
  const rest = [...troubles, ...limits().map((x) => x.text), ...state.view.faults];
  if (alarms.length) return ["alarm flash", alarms[0].name, [...alarms.map(describe), ...rest], alarms];
  if (sounding.length) return ["alarm flash", sounding[0], ["It is still sounding.", ...rest], []];
  if (!state.trouble && doors.length && now - doors[0].time < DOOR_FLASH_MS) {
    return ["door flash", doors[0].name, [...doors.map(describe), ...rest], doors];
  }
  if (Date.now() - trialAt < TRIAL_MS) return ["alarm flash", "This is a test", [], []];
  if (troubleAt && Date.now() - troubleAt >= TROUBLE_MS) return ["deaf", "Not listening", rest, []];
  const past = [...doors, ...outages];
  const lines = [...past.map(describe), ...rest];
  return [lines.length ? "note" : "", clockTime(Date.now()), lines.length ? lines : ["Listening"], past];
}

export function showBedside() {
  if (!screen.open) return;
  const [kind, title, lines, notices] = news();
  screen.className = kind;
  setText($("bedside-title"), title);
  setText($("bedside-text"), lines.join("\n"));
  $("bedside-dismiss").hidden = !notices.length;
  $("bedside-dismiss").onclick = () => act("dismiss", { ids: notices.map((x) => x.id) });
}

// The address holds the mode, so that a reload or a bookmark comes back to it.
function followAddress() {
  if (location.hash !== "#bedside") {
    screen.close();
  } else if (!screen.open) {
    screen.showModal();
    stayAwake();
  }
}

$("to-bedside").onclick = () => { location.hash = "bedside"; };
$("bedside-try").onclick = () => { trialAt = Date.now(); };
$("bedside-leave").onclick = () => screen.close();
screen.onclose = () => {
  lock?.release();
  location.hash = "";
};
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", stayAwake);
setInterval(stayAwake, 10_000);
followAddress();
