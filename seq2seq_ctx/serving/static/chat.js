// The page holds the conversation and sends it with each request; the server keeps none.
// Text reaches the page only through textContent.

const TURNS_SENT = 32; // the model looks no further back

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const settings = fetch("settings.json").then((response) => response.json());
const signatures = settings
  .then(({ route }) => fetch(`${route}/metadata`))
  .then((response) => response.json())
  .then(({ metadata }) => metadata.signature_def.signature_def)
  .catch(() => null);
let turns = [];

async function predict(signature, instance) {
  const response = await fetch(`${(await settings).route}:predict`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ signature_name: signature, instances: [instance] }),
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body.predictions[0];
}

// Not every kind of model tags turns or has attention.
async function ifOffered(signature, instance) {
  const offered = await signatures;
  return !offered || offered[signature] ? predict(signature, instance) : null;
}

function requestReply(dialogue) {
  const decoding = byId("decoding").value;
  const act = byId("act").value;
  const instance = { dialogue };
  if (decoding === "sample") instance.seed = Math.floor(Math.random() * 2 ** 31);
  if (!act) return predict(decoding === "default" ? "nbest" : decoding, instance);
  return predict(decoding === "default" ? "steer" : `steer_${decoding}`, { ...instance, act });
}

function addTurn(speaker, text, act) {
  const turn = fromTemplate("turn");
  turn.classList.add(speaker);
  turn.setAttribute("aria-label", speaker);
  turn.querySelector(".text").textContent = text;
  turn.querySelector(".act").textContent = act;
  byId("turns").append(turn);
  return turn;
}

function addHeading(row, scope, textContent) {
  row.append(Object.assign(document.createElement("th"), { scope, textContent }));
}

function fillAlternatives(body, { reply, replies, scores }) {
  replies.forEach((text, index) => {
    if (!text) return;
    const row = body.insertRow();
    row.classList.toggle("chosen", text === reply);
    row.insertCell().textContent = text;
    row.insertCell().textContent = scores[index].toFixed(2);
  });
}

function fillAttention(table, { prompt_tokens, reply_tokens, weights }) {
  // Empty tokens are the padding that server-side batching adds.
  const prompt = prompt_tokens.filter(Boolean);
  const head = table.createTHead().insertRow();
  for (const token of ["", ...prompt]) addHeading(head, "col", token);
  const body = table.createTBody();
  reply_tokens.filter(Boolean).forEach((token, step) => {
    const row = body.insertRow();
    addHeading(row, "row", token);
    prompt.forEach((source, place) => {
      const cell = row.insertCell();
      cell.style.setProperty("--weight", weights[step][place].toFixed(3));
      cell.title = `${source}: ${Math.round(100 * weights[step][place])}%`;
    });
  });
}

async function send(text) {
  const conversation = turns;
  const dialogue = [...turns, text].slice(-TURNS_SENT).join("\n");
  const [tags, answer] = await Promise.all([
    ifOffered("tag_turns", { dialogue }),
    requestReply(dialogue),
  ]);
  const attention = await ifOffered("attention", { dialogue, reply: answer.reply });
  if (conversation !== turns) return; // Reset was pressed meanwhile
  turns.push(text, answer.reply);
  addTurn("you", text, tags?.act.findLast(Boolean) ?? "");
  const details = fromTemplate("details");
  fillAlternatives(details.querySelector(".alternatives tbody"), answer);
  if (attention) fillAttention(details.querySelector(".attention"), attention);
  const turn = addTurn("bot", answer.reply, answer.act);
  turn.append(details);
  turn.scrollIntoView({ block: "end" });
}

byId("composer").addEventListener("submit", async (event) => {
  event.preventDefault();
  const input = byId("message");
  const text = input.value.replaceAll("\t", " ").trim(); // a tab would name a speaker
  if (!text) return;
  input.value = "";
  input.focus();
  byId("error").textContent = "";
  byId("send").disabled = true;
  try {
    await send(text);
  } catch (error) {
    byId("error").textContent = `No reply: ${error.message}`;
    input.value = `${text} ${input.value}`.trim();
  } finally {
    byId("send").disabled = false;
  }
});

byId("reset").addEventListener("click", () => {
  turns = [];
  byId("turns").replaceChildren();
  byId("error").textContent = "";
  byId("message").focus();
});

settings.then(async ({ model, decoding }) => {
  byId("model").textContent = model;
  byId("decoding").value = decoding;
  byId("act").hidden = !(await signatures)?.steer;
});
