// Names come from users, so they only ever reach the page as textContent.

const POLL_MS = 320;
const $ = (id) => document.getElementById(id);
const detail = $("detail");
let view = { source: "", step: 0, sounds: [], events: [] };
let chosen = ""; // the sound whose detail is open
let lesson = {}; // the event that the dialog is about
let shownEvents = 8;
let toastTimer;

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

function toast(text) {
  setText($("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText($("toast"), ""), 8000);
}

async function ask(path, options) {
  // Built from the origin, because fetch refuses an address that holds the token.
  const reply = await fetch(new URL(path, location.origin + location.pathname), options);
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

async function post(action, fields) {
  const body = JSON.stringify({ source: view.source, ...fields });
  const headers = { "Content-Type": "application/json" };
  toast((await ask(`api/${action}`, { method: "POST", headers, body })).message);
}

const act = (action, fields) => post(action, fields).catch((error) => toast(error.message));

// Rows are kept and changed in place, so that the keyboard's focus stays where it is.
function syncRows(list, items, keyOf, create, update) {
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  const wanted = new Set(items.map(keyOf));
  for (const [key, row] of rows) if (!wanted.has(key)) row.remove();
  items.forEach((item, place) => {
    const row = rows.get(keyOf(item)) ?? create(item);
    row.dataset.key = keyOf(item);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place]);
    update(row, item);
  });
}

const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

function showBanner(text, kind) {
  setText($("banner"), text);
  $("banner").className = kind;
  document.title = kind ? `${text} – edge-aec` : "edge-aec";
}

function showSources() {
  const { sources } = view;
  syncRows($("source"), sources, (x) => x.name, (x) => new Option(x.name, x.name), () => {});
  const at = (source, text) => (sources.length > 1 ? `${source.name}: ${text}` : text);
  const heard = sources.filter((x) => x.heard.length).map((x) => at(x, x.heard.join(", ")));
  const deaf = sources.filter((x) => x.problem || !x.hearing);
  const faults = deaf.map((x) => at(x, `Cannot hear: ${x.problem ?? "waiting for audio"}`));
  faults.push(...view.faults);
  const alarm = sources.some((x) => x.alarm);
  const kind = alarm ? "alarm" : heard.length ? "heard" : faults.length ? "fault" : "";
  showBanner([...heard, ...faults].join(" · ") || "Listening", kind);
  $("meter").value = view.level;
  const hearing = sources.find((x) => x.name === view.source).hearing;
  setText($("level"), hearing ? `${view.level} dBFS` : "");
}

const STOPS = [[10, 16, 32], [23, 63, 95], [22, 140, 135], [170, 220, 110], [255, 250, 220]];
const COLOURS = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((value, i) => value + (to[i] - value) * (place % 1)), 255];
});

function showSpectrogram() {
  const shades = atob(view.spectrogram);
  const columns = shades.length / view.bins;
  if (!columns) return;
  const canvas = $("spectrogram");
  const context = canvas.getContext("2d");
  const image = context.createImageData(columns, view.bins);
  for (let i = 0; i < shades.length; i++) {
    const pixel = (view.bins - 1 - (i % view.bins)) * columns + Math.floor(i / view.bins);
    image.data.set(COLOURS[shades.charCodeAt(i)], 4 * pixel);
  }
  context.drawImage(canvas, -columns, 0);
  context.putImageData(image, canvas.width - columns, 0);
}

function makeSoundRow(sound) {
  const row = fromTemplate("sound-row");
  row.firstElementChild.onclick = () => {
    chosen = chosen === sound.label ? "" : sound.label;
    view.why = "";
    row.append(detail);
    $("threshold").blur();
    showSounds();
  };
  return row;
}

function showLikeliest() {
  const likely = view.sounds.filter((x) => x.peak >= 0.2);
  const deepest = likely.filter((x, i) => !(likely[i + 1]?.depth > x.depth));
  const best = deepest.sort((a, b) => b.peak - a.peak).slice(0, 4);
  const names = best.map((x) => `${x.name} ${x.peak.toFixed(2)}`).join(", ");
  setText($("likeliest"), `Likeliest lately: ${names || "nothing"}`);
}

function showSounds() {
  const worthShowing = (x) => x.state !== "off" || x.peak >= 0.5 || x.label === chosen;
  const sounds = view.sounds.filter((x) => $("all").checked || worthShowing(x));
  const open = sounds.find((x) => x.label === chosen);
  detail.hidden = !open;
  if (!open) document.body.append(detail);
  syncRows($("sounds"), sounds, (x) => x.label, makeSoundRow, (row, sound) => {
    const button = row.firstElementChild;
    button.className = `sound ${sound.state} ${sound.depth ? "" : "root"}`;
    button.ariaExpanded = sound.label === chosen;
    const numbers = { depth: sound.depth, score: sound.score, threshold: sound.threshold };
    for (const [name, value] of Object.entries({ ...numbers, "peak-score": sound.peak })) {
      button.style.setProperty(`--${name}`, value);
    }
    const scored = sound.state === "on" || sound.state === "group";
    setText(row.querySelector(".name"), sound.name);
    setText(row.querySelector(".value"), scored ? sound.score.toFixed(2) : sound.state);
  });
  if (!open) return;
  setText($("why"), view.why || "…");
  if (document.activeElement !== $("threshold")) $("threshold").value = open.threshold;
  setText($("threshold-value"), Number($("threshold").value).toFixed(2));
  setText($("mute"), open.state === "muted" ? "Unmute" : "Mute");
  $("mute").hidden = open.state === "off";
  $("forget").hidden = !open.taught;
}

function openLesson(about) {
  lesson = about;
  const option = (x) => new Option("\u2003".repeat(x.depth) + x.name, x.label);
  const parent = $("parent").value;
  $("parent").replaceChildren(new Option("Nothing else", ""), ...view.sounds.map(option));
  $("parent").value = parent;
  $("taught").replaceChildren(...view.sounds.filter((x) => x.taught).map((x) => new Option(x.name)));
  setText($("teach-error"), "");
  $("teach").showModal();
}

function makeEventRow(event) {
  const row = fromTemplate("event-row");
  const key = { label: event.label, onset: event.onset };
  const began = new Date(event.onset);
  const today = began.toDateString() === new Date().toDateString();
  const time = began.toLocaleTimeString([], { hourCycle: "h23" });
  const day = began.toLocaleDateString([], { day: "numeric", month: "short" });
  row.querySelector("time").textContent = today ? time : `${day} ${time}`;
  row.querySelector(".name").textContent = event.name;
  const actions = {
    play: () => {
      const clip = new Audio(`api/clip?${new URLSearchParams({ source: view.source, ...key })}`);
      clip.play().then(() => toast(`Playing ${event.name}.`), () => toast("That clip cannot be played."));
    },
    teach: () => openLesson(key),
    wrong: () => {
      const question = `Was that not ${event.name}? Sounds like it will no longer be reported as that.`;
      if (confirm(question)) act("wrong", key);
    },
  };
  for (const [name, action] of Object.entries(actions)) {
    const button = row.querySelector(`.${name}`);
    button.onclick = action;
    button.ariaLabel = `${button.textContent}: ${event.name} at ${time}`;
  }
  return row;
}

function showEvents() {
  $("no-events").hidden = view.events.length > 0;
  $("more").hidden = view.events.length <= shownEvents;
  const keyOf = (x) => `${x.source} ${x.label} ${x.onset}`;
  syncRows($("events"), view.events.slice(0, shownEvents), keyOf, makeEventRow, (row, event) => {
    const length = event.length === null ? "going on" : `${(event.length / 1000).toFixed(1)} s`;
    setText(row.querySelector(".about"), `${length}, score ${event.score.toFixed(2)}`);
    row.querySelector(".play").hidden = !event.playable;
    row.querySelector(".teach").hidden = row.querySelector(".wrong").hidden = !event.kept;
  });
}

async function poll() {
  const source = $("source").value;
  try {
    const after = source === view.source ? view.step : 0;
    const query = new URLSearchParams({ source, after, label: chosen });
    view = await ask(`api/live?${query}`, { signal: AbortSignal.timeout(4000) });
    [showSources, showSpectrogram, showLikeliest, showSounds, showEvents].forEach((show) => show());
  } catch {
    showBanner("Not connected to edge-aec, so nothing here is up to date", "fault");
    view.step = 0;
  }
  setTimeout(poll, POLL_MS);
}

$("all").onchange = showSounds;
$("source").onchange = () => $("spectrogram").getContext("2d").reset();
$("more").onclick = () => { shownEvents += 30; };
$("threshold").oninput = () => { $("threshold").focus(); showSounds(); };
$("threshold").onchange = () => act("threshold", { label: chosen, threshold: +$("threshold").value });
$("reset").onclick = () => act("threshold", { label: chosen });
$("mute").onclick = () => act("mute", { label: chosen, muted: $("mute").textContent === "Mute" });
$("forget").onclick = () => confirm("Forget all its examples?") && act("forget", { label: chosen });
$("teach-now").onclick = () => openLesson({ until: view.seconds });
$("cancel").onclick = () => $("teach").close();
$("teach").onsubmit = async (event) => {
  event.preventDefault();
  event.submitter.disabled = true;
  try {
    await post("teach", { ...lesson, name: $("name").value, parent: $("parent").value });
    $("teach").close();
  } catch (error) {
    setText($("teach-error"), error.message);
  }
  event.submitter.disabled = false;
};
poll();
