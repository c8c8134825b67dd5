// The page holds the conversation and sends it with each request; the server keeps none.

import { predict, settings, signatures } from "./server.js";
import { ACTS, alternativesElement, attentionElement, inWords, remark, turnElement } from "./turns.js";

const TURNS_SENT = 100; // no model looks further back
const STORED = `seq2seq_ctx ${location.pathname}`;

const byId = (id) => document.getElementById(id);
const input = byId("message");

// An exchange is a message, its `act`, and its `reply` once that has come. `undo` holds the
// exchanges that Reset or a chosen alternative took away. All this lasts as long as the tab.
const state = { exchanges: [], undo: null, draft: "", decoding: null, act: "", ...restored() };
const shown = new WeakMap(); // the element of each exchange and of each reply
let offered = null; // the model's signatures, once they are known
let waitingFor = null; // the exchange whose reply is on its way
let failure = "";

function restored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED));
  } catch {
    return null;
  }
}

function save() {
  try {
    sessionStorage.setItem(STORED, JSON.stringify(state));
  } catch {
    byId("status").textContent = "This browser will not keep the conversation. Download it to keep it.";
  }
}

const unanswered = () => state.exchanges.find((exchange) => !exchange.reply);
const oneLine = (text) => text.replace(/[\t\r\n]+/g, " "); // a tab would name a speaker

function dialogueUpTo(exchange) {
  const before = state.exchanges.slice(0, state.exchanges.indexOf(exchange));
  const turns = [...before.flatMap(({ text, reply }) => [text, reply.text]), exchange.text];
  return turns.slice(-TURNS_SENT).map(oneLine).join("\n");
}

function elementOf(turn, make) {
  if (!shown.has(turn)) shown.set(turn, make());
  const element = shown.get(turn);
  element.querySelector(".act").textContent = inWords(turn.act);
  return element;
}

function replyElement(exchange) {
  const { reply } = exchange;
  const element = elementOf(reply, () => turnElement("Bot", reply.text));
  element.querySelector(".remark").textContent = remark(reply);
  element.classList.toggle("declined", reply.answered === false);
  if (reply.alternatives.some(({ text }) => text !== reply.text) && !element.querySelector(".alternatives")) {
    element.append(alternativesElement(reply, (text) => choose(exchange, text)));
  }
  if (offered?.attention && !element.querySelector(".attention")) {
    element.append(attentionElement(dialogueUpTo(exchange), exchange.text, reply.text));
  }
  return element;
}

function render() {
  const elements = state.exchanges.flatMap((exchange) => [
    elementOf(exchange, () => turnElement("You", exchange.text)),
    ...(exchange.reply ? [replyElement(exchange)] : []),
  ]);
  byId("welcome").hidden = elements.length > 0;
  byId("copy").disabled = byId("download").disabled = !elements.length;
  byId("status").textContent = waitingFor ? "Waiting for the reply…" : "";
  byId("error").textContent = failure;
  byId("retry").hidden = !failure;
  byId("edit").hidden = !failure || !unanswered();
  byId("undo").hidden = !state.undo;
  byId("undo").textContent = state.undo?.label ?? "";
  // Those that stay are not touched, so they keep their focus and are not read aloud again.
  const [log, kept] = [byId("turns"), new Set(elements)];
  for (const element of [...log.children]) if (!kept.has(element)) element.remove();
  elements.forEach((element, place) => {
    if (log.children[place] === element) return;
    log.insertBefore(element, log.children[place] ?? null);
    element.scrollIntoView({ block: "nearest" });
  });
  if (failure) shown.get(unanswered())?.scrollIntoView({ block: "nearest" });
  save();
}

async function requestReply(dialogue) {
  const { decoding: usual } = await settings();
  const decoding = offered?.greedy ? state.decoding ?? usual : "default";
  const asked = offered?.steer ? state.act : "";
  const instance = { dialogue, ...(asked && { act: asked }) };
  if (decoding === "sample") instance.seed = Math.floor(Math.random() * 2 ** 31);
  const plain = decoding === "default" ? "nbest" : decoding;
  const steered = decoding === "default" ? "steer" : `steer_${decoding}`;
  const { reply, act, answered, replies, scores } = await predict(asked ? steered : plain, instance);
  const alternatives = [...new Set(replies)].filter(Boolean).map((text) => ({
    text,
    confidence: answered === undefined ? undefined : scores[replies.indexOf(text)],
  }));
  return { text: reply, act, asked, answered, alternatives };
}

// An act is an extra, so the turn stands without it.
async function tag(turn, dialogue) {
  if (!offered?.tag_turns) return;
  turn.act = await predict("tag_turns", { dialogue }).then(({ act }) => act.findLast(Boolean)).catch(() => "");
  render();
}

// Messages are answered one at a time, in order. A failure holds up the rest until the next try.
async function answerNext() {
  const exchange = unanswered();
  if (exchange && exchange === waitingFor) return render();
  [waitingFor, failure] = [exchange, ""];
  render();
  const described = describeModel();
  if (!exchange) return;
  const dialogue = dialogueUpTo(exchange);
  try {
    await described;
    exchange.reply = await requestReply(dialogue);
    tag(exchange, dialogue);
  } catch (error) {
    if (exchange !== waitingFor) return;
    [waitingFor, failure] = [null, `No reply. ${error.message}`];
    return render();
  }
  if (exchange === waitingFor) answerNext();
}

// Hides what the model lacks. After a failure it is tried again with each message.
async function describeModel() {
  if (offered) return;
  try {
    const { model, decoding, acts } = await settings();
    byId("model").textContent = model;
    offered = await signatures();
    const known = [...ACTS.keys()];
    const own = acts?.some((act) => !known.includes(act));
    const askable = own ? acts : known.slice(0, 5).filter((act) => acts?.includes(act) ?? true);
    byId("act").length = 1;
    byId("act").append(...askable.map((act) => new Option(inWords(act), act)));
    byId("act").value = state.act = askable.includes(state.act) ? state.act : "";
    byId("decoding").value = state.decoding ?? decoding;
  } catch (error) {
    if (!waitingFor) failure = `The page could not load the model's settings. ${error.message}`;
    return render();
  }
  const faq = Boolean(offered.nbest?.outputs?.answered);
  const parts = { faq, chat: !faq, acts: offered.tag_turns };
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !parts[part.dataset.for];
  byId("decoding").parentElement.hidden = !offered.greedy;
  byId("act").parentElement.hidden = !offered.steer;
  render();
}

function send(text) {
  if (text.trim()) state.exchanges.push({ text: text.trim() });
  input.focus();
  answerNext();
}

function replaceExchanges(exchanges, label) {
  state.undo = state.exchanges.length ? { exchanges: state.exchanges, label } : state.undo;
  state.exchanges = exchanges;
  send("");
}

function choose(exchange, text) {
  if (text === exchange.reply.text) return;
  const dialogue = `${dialogueUpTo(exchange)}\n${oneLine(text)}`;
  const reply = { text, asked: exchange.reply.asked, alternatives: exchange.reply.alternatives };
  const before = state.exchanges.slice(0, state.exchanges.indexOf(exchange));
  replaceExchanges([...before, { ...exchange, reply }], "Undo choice");
  tag(reply, dialogue);
}

function transcript() {
  return state.exchanges.flatMap(({ text, reply }) => [
    { speaker: "user", text, learn: false },
    ...(reply?.text ? [{ speaker: "bot", text: reply.text, learn: reply.answered !== false }] : []),
  ]);
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = input.value;
  input.value = state.draft = "";
  send(text);
});
for (const [id, key] of [["message", "draft"], ["decoding", "decoding"], ["act", "act"]]) {
  byId(id).addEventListener("input", ({ target }) => {
    state[key] = target.value;
    save();
  });
}

const clicks = {
  openers: ({ target }) => target.matches("button") && send(target.textContent),
  retry: () => send(""),
  reset: () => replaceExchanges([], "Undo reset"),
  undo() {
    const { exchanges } = state.undo;
    state.undo = null;
    replaceExchanges(exchanges, "Switch back"); // whatever was said meanwhile is kept in its turn
  },
  edit() {
    const [{ text }] = state.exchanges.splice(state.exchanges.indexOf(unanswered()), 1);
    input.value = state.draft = `${text} ${input.value}`.trim();
    send("");
  },
  async copy() {
    const lines = transcript().map(({ speaker, text }) => `${speaker === "bot" ? "Bot" : "User"}: ${oneLine(text)}`);
    try {
      await navigator.clipboard.writeText(lines.join("\n"));
      byId("status").textContent = "Copied.";
    } catch {
      byId("status").textContent = "This browser does not let the page copy. Use Download.";
    }
  },
  download() {
    const href = URL.createObjectURL(new Blob([`${JSON.stringify({ turns: transcript() })}\n`]));
    Object.assign(document.createElement("a"), { href, download: "conversation.jsonl" }).click();
    URL.revokeObjectURL(href);
  },
};
for (const [id, listener] of Object.entries(clicks)) byId(id).addEventListener("click", listener);

input.value = state.draft;
answerNext();
