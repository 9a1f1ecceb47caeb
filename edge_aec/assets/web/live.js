// What the chosen source hears: its spectrogram, its level and the likeliest sounds.

import { state } from "./api.js";
import { $, setText, syncRows } from "./dom.js";

const STOPS = [[10, 16, 32], [23, 63, 95], [22, 140, 135], [170, 220, 110], [255, 250, 220]];
const COLOURS = Array.from({ length: 256 }, (_, shade) => {
  const place = (shade / 256) * (STOPS.length - 1);
  const [from, to] = STOPS.slice(Math.floor(place));
  return [...from.map((value, i) => value + (to[i] - value) * (place % 1)), 255];
});

function showSpectrogram(view) {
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

function showLikeliest(view) {
  const likely = view.sounds.filter((x) => x.peak >= 0.2);
  const deepest = likely.filter((x, i) => !(likely[i + 1]?.depth > x.depth));
  const best = deepest.sort((a, b) => b.peak - a.peak).slice(0, 4);
  const names = best.map((x) => `${x.name} ${x.peak.toFixed(2)}`).join(", ");
  setText($("likeliest"), `Likeliest lately: ${names || "nothing"}`);
}

export function showLive() {
  const { view } = state;
  syncRows($("source"), view.sources, (x) => x.name, (x) => new Option(x.title, x.name), () => {});
  $("meter").value = view.level;
  const { hearing } = view.sources.find((x) => x.name === view.source);
  setText($("level"), hearing ? `${view.level} dBFS` : "");
  showSpectrogram(view);
  showLikeliest(view);
}

$("source").onchange = () => $("spectrogram").getContext("2d").reset();
