// Names come from users, so they only ever reach the page as textContent.

export const $ = (id) => document.getElementById(id);
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a screen reader repeats it
}

let toastTimer;

export function toast(text) {
  setText($("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText($("toast"), ""), 6000 + 80 * text.length);
}

// Rows are kept and changed in place, so that the keyboard's focus stays where it is.
export function syncRows(list, items, keyOf, create, update) {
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

// Each item is {key, name, time, about, actions}, and each of its actions is {key, text, run}.
export function showRows(list, items) {
  const makeButton = ({ key }) => Object.assign(document.createElement("button"), { className: `quiet ${key}` });
  syncRows(list, items, (x) => x.key, () => fromTemplate("row"), (row, item) => {
    for (const part of ["name", "about"]) setText(row.querySelector(`.${part}`), item[part]);
    setText(row.querySelector("time"), item.time ?? "");
    row.className = item.kind ?? "";
    syncRows(row.querySelector(".actions"), item.actions ?? [], (x) => x.key, makeButton, (button, action) => {
      setText(button, action.text);
      button.ariaLabel = `${action.text}: ${item.name}${item.time ? ` at ${item.time}` : ""}`;
      button.onclick = action.run;
    });
  });
}

export function clockTime(time, timeStyle = "short") {
  return new Date(time).toLocaleTimeString([], { timeStyle, hourCycle: "h23" });
}

// The time of day, with the date unless that is today.
export function moment(time, timeStyle) {
  const then = new Date(time);
  const now = new Date(Date.now());
  if (then.toDateString() === now.toDateString()) return clockTime(time, timeStyle);
  const year = then.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return `${then.toLocaleDateString([], { day: "numeric", month: "short", year })} ${clockTime(time, timeStyle)}`;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
