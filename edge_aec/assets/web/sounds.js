// The tree of sounds with their scores, and the controls of the chosen one.

import { post, state } from "./api.js";
import { $, fromTemplate, setText, syncRows } from "./dom.js";

const detail = $("detail");
// The slider shows the daemon's value, except from when it is moved until a later view has come.
let isMoving = false;
let settledAt = 0;
let moves = 0;
let guests = new Set(); // sounds that are off, but are listed for their score
let requests = Promise.resolve();

function open(label) {
  state.chosen = label;
  state.view.why = "";
  isMoving = false;
  settledAt = 0;
  setText($("detail-error"), "");
  showSounds();
}

export function choose(label) {
  open(label);
  detail.previousElementSibling.focus();
  detail.scrollIntoView({ block: "center" });
}

function makeSoundRow({ label }) {
  const row = fromTemplate("sound-row");
  row.firstElementChild.onclick = () => open(state.chosen === label ? "" : label);
  return row;
}

function showDetail(sound) {
  setText($("why"), state.view.why || "…");
  if (!isMoving && state.view.askedAt >= settledAt) $("threshold").value = sound.threshold;
  setText($("threshold-value"), Number($("threshold").value).toFixed(2));
  const isSilenced = sound.state === "muted" || sound.state === "snoozed";
  const maySilence = !isSilenced && sound.state !== "off";
  $("mute").hidden = !maySilence || sound.alarm;
  $("snooze").hidden = $("snooze-long").hidden = !maySilence || !sound.alarm;
  $("unmute").hidden = !isSilenced;
  setText($("unmute"), sound.alarm ? "End snooze" : "Unmute");
}

export function showSounds() {
  const { chosen, view } = state;
  // No row comes or goes while a sound is open, or its buttons would move under the finger.
  const lively = view.sounds.filter((x) => x.peak >= 0.5).map((x) => x.label);
  if (!chosen) guests = new Set(lively);
  const worthShowing = (x) => x.state !== "off" || guests.has(x.label) || x.label === chosen;
  const sounds = view.sounds.filter((x) => $("all").checked || worthShowing(x));
  const opened = sounds.find((x) => x.label === chosen);
  detail.hidden = !opened;
  if (!opened) document.body.append(detail);
  syncRows($("sounds"), sounds, (x) => x.label, makeSoundRow, (row, sound) => {
    const button = row.firstElementChild;
    button.className = `sound ${sound.state} ${sound.depth ? "" : "root"}`;
    button.ariaExpanded = sound === opened;
    if (sound === opened && detail.parentElement !== row) row.append(detail);
    const numbers = { depth: sound.depth, score: sound.score, threshold: sound.threshold };
    for (const [name, value] of Object.entries({ ...numbers, "peak-score": sound.peak })) {
      button.style.setProperty(`--${name}`, value);
    }
    const scored = sound.state === "on" || sound.state === "group";
    setText(row.querySelector(".name"), sound.name);
    setText(row.querySelector(".value"), scored ? sound.score.toFixed(2) : sound.state);
  });
  if (opened) showDetail(opened);
}

// Changes are sent one after another, so that the last one made is the one that holds.
function change(action, fields) {
  const request = { source: state.view.source, label: state.chosen, ...fields };
  const move = moves;
  requests = requests.then(async () => {
    let error = "";
    let settled = 0;
    try {
      const message = await post(action, request);
      if (!message.startsWith("Saved")) error = message;
      settled = performance.now();
    } catch ({ message }) {
      error = `Not changed. ${message}`;
    }
    setText($("detail-error"), error);
    if (move === moves) {
      isMoving = false;
      settledAt = settled;
    }
    showSounds();
  });
}

$("all").onchange = showSounds;
$("threshold").oninput = () => {
  isMoving = true;
  moves += 1;
  showSounds();
};
$("threshold").onchange = () => change("threshold", { threshold: Number($("threshold").value) });
$("reset").onclick = () => change("threshold", {});
$("mute").onclick = () => change("mute", { muted: true });
$("snooze").onclick = () => change("mute", { muted: true, minutes: 15 });
$("snooze-long").onclick = () => change("mute", { muted: true, minutes: 60 });
$("unmute").onclick = () => change("mute", { muted: false });
