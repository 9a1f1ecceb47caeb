// Plays one recording at a time.

import { address } from "./api.js";
import { toast } from "./dom.js";

const player = new Audio();
player.id = "player";
document.body.append(player);

// An action for a row, which is Stop while its own recording plays.
export function playAction(fields) {
  const url = address(`api/clip?${new URLSearchParams(fields)}`).href;
  const isPlaying = () => player.src === url && !player.paused && !player.error;
  const run = () => {
    if (isPlaying()) return player.pause();
    player.src = url;
    player.play().catch((error) => error.name === "AbortError" || toast("That recording cannot be played."));
  };
  return { key: "play", text: isPlaying() ? "Stop" : "Play", run };
}
