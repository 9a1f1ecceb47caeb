// The daemon's latest view, and the requests that change it.

import { toast } from "./dom.js";

export const state = {
  view: { source: "", step: 0, sources: [], notices: [], faults: [], sounds: [], events: [], misses: [], taught: [] },
  trouble: "", // why the view is out of date
  chosen: "", // the sound whose detail is open
};

const UNREACHABLE = "Not connected to edge-aec. Check that it is running and that this device is on its network.";
const NEW_TOKEN = "edge-aec has another token now. Reload this page, and enter the new one as the password.";

// Built from the origin, because fetch refuses an address that holds the token.
export const address = (path) => new URL(path, location.origin + location.pathname);

export async function ask(path, options, seconds) {
  let reply, body;
  try {
    reply = await fetch(address(path), { ...options, signal: AbortSignal.timeout(1000 * seconds) });
    body = await reply.json();
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!reply.ok) throw new Error(reply.status === 401 ? NEW_TOKEN : (body.error ?? UNREACHABLE));
  return body;
}

export async function post(action, fields) {
  const body = JSON.stringify({ source: state.view.source, ...fields });
  const headers = { "Content-Type": "application/json" };
  const { message } = await ask(`api/${action}`, { method: "POST", headers, body }, 120);
  if (message) toast(message);
  return message;
}

export const act = (action, fields) => post(action, fields).catch((error) => toast(error.message));
