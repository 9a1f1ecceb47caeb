// The dialog that adds a take, and the list of taught sounds with their recordings.

import { act, post, state } from "./api.js";
import { $, counted, fromTemplate, setText, showRows, syncRows } from "./dom.js";
import { playAction } from "./player.js";

let lesson = {}; // the event or the moment that the dialog is about
let isParentOurs = false; // whether it was filled in from a known name

function followName() {
  const name = $("name").value.trim().toLowerCase();
  const known = state.view.taught.find((x) => x.name.toLowerCase() === name);
  if (known || isParentOurs) $("parent").value = known?.parent ?? "";
  isParentOurs = Boolean(known);
}

export function openLesson(about) {
  lesson = { source: state.view.source, ...about };
  const { sounds, taught } = state.view;
  const option = (x) => new Option("\u2003".repeat(x.depth) + x.name, x.label);
  $("parent").replaceChildren(new Option("Nothing else", ""), ...sounds.map(option));
  $("names").replaceChildren(...taught.filter((x) => x.takes.length).map((x) => new Option(x.name)));
  $("name").value = taught.find((x) => x.obstacle)?.name ?? "";
  followName();
  setText($("teach-error"), "");
  $("teach").showModal();
  $("name").select();
}

function makeLessonRow({ label, name }) {
  const row = fromTemplate("lesson-row");
  row.querySelector(".forget").onclick = () =>
    confirm(`Forget all that was taught about ${name}? Its recordings are deleted.`) && act("forget", { label });
  return row;
}

export function showTaught() {
  $("lessons").hidden = !state.view.taught.length;
  syncRows($("taught"), state.view.taught, (x) => x.label, makeLessonRow, (row, sound) => {
    const { label, takes, mistakes, obstacle } = sound;
    const counts = [takes.length && counted(takes.length, "take"), mistakes.length && `${mistakes.length} marked as wrong`];
    setText(row.querySelector("summary .name"), sound.name);
    setText(row.querySelector("summary .about"), counts.filter(Boolean).join(", "));
    if (obstacle && obstacle !== row.querySelector(".obstacle").textContent) row.firstElementChild.open = true;
    setText(row.querySelector(".obstacle"), obstacle);
    showRows(row.querySelector(".rows"), [...takes, ...mistakes].map((x) => ({
      key: x.id,
      name: x.name,
      about: `${x.seconds} s${mistakes.includes(x) ? ", marked as wrong" : ""}`,
      actions: [
        playAction({ label, take: x.id }),
        { key: "remove", text: "Remove", run: () => confirm(`Remove ${x.name}?`) && act("remove", { label, take: x.id }) },
      ],
    })));
  });
}

$("name").oninput = followName;
$("parent").onchange = () => { isParentOurs = false; };
$("teach-now").onclick = () => openLesson({ until: state.view.seconds });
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
