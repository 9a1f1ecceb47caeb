// The top of the page: what is heard now, what was missed, and what is not being reported.

import { act, state } from "./api.js";
import { $, counted, fromTemplate, moment, setText, showRows, syncRows } from "./dom.js";

const OUTAGE_MS = 30_000; // a shorter loss of the connection leaves no notice
let lostAt = 0;
let lastOutage = null; // of this page's connection, which the daemon cannot know of

function length(ms) {
  if (ms < 90_000) return counted(Math.round(ms / 1000), "second");
  return ms < 5_400_000 ? counted(Math.round(ms / 60_000), "minute") : counted(Math.round(ms / 3_600_000), "hour");
}

export function describe(notice) {
  const when = moment(notice.time);
  const text = {
    outage: `Could not hear in ${notice.place} for ${length(notice.length)} from ${when}: ${notice.name}`,
    stopped: `edge-aec was not running for ${length(notice.length)} from ${when}`,
    crashed: `edge-aec stopped without warning, as in a power cut, and started again at ${when}`,
    lost: `This page was not connected for ${length(notice.length)} from ${when}`,
  }[notice.kind] ?? `${notice.name} in ${notice.place}, ${when}`;
  return notice.count > 1 ? `${text} (the latest of ${notice.count})` : text;
}

export function deafness() {
  const deaf = state.view.sources.filter((x) => x.problem || !x.hearing);
  return deaf.map((x) => `Cannot hear in ${x.title}: ${x.problem ?? "waiting for audio"}`);
}

// What the settings keep from being reported, each with the way to end it if there is one.
export function limits() {
  return state.view.sources.flatMap((place) => {
    const source = place.name;
    const found = place.snoozes.map(({ label, name, until }) => ({
      text: `${name} is snoozed in ${place.title} until ${moment(until)}`,
      button: "End snooze",
      run: () => act("mute", { source, label, muted: false }),
    }));
    if (place.left_out.length) {
      found.push({ text: `The configuration leaves out these alarms in ${place.title}: ${place.left_out.join(", ")}` });
    }
    if (place.alarms_only) {
      found.push({ text: `Only alarms are reported in ${place.title}`, button: "Report all", run: () => act("all-sounds", { source }) });
    }
    return found.map((x) => ({ ...x, key: x.text }));
  });
}

function showNotices(list, items) {
  syncRows(list, items, (x) => x.key, () => fromTemplate("notice-row"), (row, item) => {
    setText(row.querySelector(".text"), item.text);
    const button = row.querySelector("button");
    setText(button, item.button ?? "");
    button.hidden = !item.run;
    button.ariaLabel = `${item.button}: ${item.text}`;
    button.onclick = item.run;
  });
}

function watchConnection() {
  if (state.trouble) {
    lostAt ||= Date.now();
  } else if (lostAt) {
    if (Date.now() - lostAt >= OUTAGE_MS) lastOutage = { kind: "lost", time: lostAt, length: Date.now() - lostAt };
    lostAt = 0;
  }
}

function banner() {
  if (state.trouble) return [`${state.trouble} Nothing here is up to date.`, "fault"];
  const { sources } = state.view;
  const heard = sources.filter((x) => x.heard.length).map((x) => x.heard.join(", ") + (sources.length > 1 ? ` in ${x.title}` : ""));
  const faults = [...deafness(), ...state.view.faults];
  const text = [...heard, ...faults].join(" · ");
  if (sources.some((x) => x.alarms.length)) return [text, "alarm"];
  if (text) return [text, heard.length ? "heard" : "fault"];
  if (sources.some((x) => x.snoozes.length)) return ["Listening, but an alarm is snoozed", "fault"];
  return sources.some((x) => x.left_out.length) ? ["Listening, but not for every alarm", "fault"] : ["Listening", ""];
}

export function showStatus() {
  watchConnection();
  const notices = state.view.notices.filter((x) => x.kind !== "door");
  notices.sort((a, b) => Number(b.kind === "alarm") - Number(a.kind === "alarm"));
  const items = notices.map((x) => ({ key: `${x.id}`, text: describe(x), run: () => act("dismiss", { ids: [x.id] }) }));
  if (lastOutage) items.push({ key: "lost", text: describe(lastOutage), run: () => { lastOutage = null; } });
  showNotices($("notices"), items.map((x) => ({ ...x, button: "Dismiss" })));
  showNotices($("limits"), limits());
  const [text, kind] = banner();
  setText($("banner"), text);
  $("banner").className = kind || (items.length ? "plain" : "");
  const news = kind === "alarm" ? text : (items[0]?.text ?? (kind && text));
  document.title = news ? `${news} – edge-aec` : "edge-aec";
}

export function showProofs() {
  const proofs = state.view.proofs ?? [];
  $("no-proofs").hidden = proofs.some((x) => x.subject === "alarm");
  showRows($("proofs"), proofs.map((x) => {
    const verdict = x.passed ? "Passed" : `Failed, and ${x.proved ? `last passed ${moment(x.proved)}` : "has never passed"}`;
    return {
      key: `${x.subject} ${x.name}`,
      name: x.subject === "alarm" ? x.name : `Messages by ${x.name}`,
      time: x.tested ? moment(x.tested) : "",
      about: x.tested ? `${verdict}: ${x.detail}` : "Never tested",
      kind: x.tested && !x.passed ? "failed" : "",
    };
  }));
}
