// Requests to the server. Each failure becomes an Error that says what happened and what to do.

const PATIENCE_SECONDS = 20;

async function request(address, body) {
  const options = { signal: AbortSignal.timeout(1000 * PATIENCE_SECONDS) };
  if (body) {
    const headers = { "Content-Type": "application/json" };
    Object.assign(options, { method: "POST", headers, body: JSON.stringify(body) });
  }
  let response, answer;
  try {
    response = await fetch(address, options);
    answer = await response.json();
  } catch {
    if (options.signal.aborted) {
      throw new Error(`The server did not answer in ${PATIENCE_SECONDS} seconds. It may be busy or paused: try again.`);
    }
    if (!response) throw new Error("The server cannot be reached. Check that it is running, and try again.");
  }
  if (response.ok && answer) return answer;
  if (typeof answer?.error === "string") {
    const advice = response.status < 500 ? "Edit the message, or reset." : "Try again in a moment.";
    throw new Error(`The server says: ${answer.error}. ${advice}`);
  }
  throw unexpected(`status ${response.status}`);
}

function unexpected(detail) {
  return new Error(`Something other than the model answered (${detail}). Check the server and any proxy, and try again.`);
}

// Only a success is remembered, so a later call asks again.
function remembered(ask) {
  let answer;
  return () => (answer ??= ask().catch((error) => {
    answer = undefined;
    throw error;
  }));
}

export const settings = remembered(async () => {
  const found = await request("settings.json");
  if (!found.route) throw unexpected("no settings");
  return found;
});

export const signatures = remembered(async () => {
  const { metadata } = await request(`${(await settings()).route}/metadata`);
  if (!metadata?.signature_def) throw unexpected("no metadata");
  return metadata.signature_def.signature_def;
});

export async function predict(signature, instance) {
  const body = { signature_name: signature, instances: [instance] };
  const { predictions } = await request(`${(await settings()).route}:predict`, body);
  if (!predictions?.[0]) throw unexpected("no prediction");
  return predictions[0];
}
