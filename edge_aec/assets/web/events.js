// The lists of what was reported, and of what nearly was.

import { act, state } from "./api.js";
import { $, moment, showRows } from "./dom.js";
import { playAction } from "./player.js";
import { choose } from "./sounds.js";
import { openLesson } from "./teaching.js";

let shownEvents = 8;
let shownMisses = 3;

function eventRow(event) {
  const key = { source: event.source, label: event.label, onset: event.onset };
  const where = state.view.sources.length > 1 ? ", at every source" : "";
  const question = `Was that not ${event.name}? What is learnt from it holds from now on${where}. You can undo this.`;
  const actions = [
    event.playable && playAction(key),
    event.kept && { key: "teach", text: "Teach", run: () => openLesson(key) },
    event.wrong
      ? { key: "wrong", text: "Undo", run: () => act("undo", key) }
      : { key: "wrong", text: "Wrong", run: () => confirm(question) && act("wrong", key) },
  ];
  const length = event.length === null ? "going on" : `${(event.length / 1000).toFixed(1)} s`;
  return {
    key: Object.values(key).join(" "),
    name: event.name,
    time: moment(event.onset, "medium"),
    about: event.wrong ? "Marked as wrong" : `${length}, score ${event.score.toFixed(2)}`,
    kind: event.wrong ? "mistaken" : "",
    actions: actions.filter(Boolean),
  };
}

export function showEvents() {
  const { events } = state.view;
  $("no-events").hidden = events.length > 0;
  $("more").hidden = events.length <= shownEvents;
  showRows($("events"), events.slice(0, shownEvents).map(eventRow));
}

export function showMisses() {
  const { misses } = state.view;
  $("near").hidden = !misses.length;
  $("more-misses").hidden = misses.length <= shownMisses;
  showRows($("misses"), misses.slice(0, shownMisses).map((x) => ({
    key: x.label,
    name: x.name,
    time: moment(x.time, "medium"),
    about: x.reason,
    actions: [{ key: "adjust", text: "Adjust", run: () => choose(x.label) }],
  })));
}

$("more").onclick = () => { shownEvents += 30; };
$("more-misses").onclick = () => { shownMisses += 30; };
