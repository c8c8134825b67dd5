// How a turn is shown. Text reaches the page only through textContent.

import { predict } from "./server.js";

// Each act in the words of the control that asks for it. The first five are worth asking for.
export const ACTS = new Map([
  ["question", "a question"],
  ["opinionated", "an opinion"],
  ["non-opinionated", "a statement"],
  ["accept", "an acceptance"],
  ["reject", "a rejection"],
  ["backchannel", "a sign of listening"],
  ["summarize", "a summary"],
  ["conventional", "a greeting or courtesy"],
  ["non-verbal", "a sound"],
  ["other", "something else"],
]);
export const inWords = (act) => ACTS.get(act) ?? act ?? "";

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function turnElement(speaker, text) {
  const turn = fromTemplate("turn");
  turn.classList.add(speaker.toLowerCase());
  turn.querySelector(".speaker").textContent = `${speaker}:`;
  turn.querySelector(".text").textContent = text;
  return turn;
}

export function remark({ text, act, asked, answered }) {
  if (answered === false) return "Not answered: no approved answer fits.";
  if (!text) return "The model found nothing to say.";
  return asked && act && asked !== act ? `You asked for ${inWords(asked)}, and the model missed.` : "";
}

export function alternativesElement(reply, choose) {
  const details = fromTemplate("alternatives");
  for (const { text, confidence } of reply.alternatives) {
    const button = made("button", { type: "button", dir: "auto", textContent: text });
    button.setAttribute("aria-current", text === reply.text);
    button.addEventListener("click", () => choose(text));
    const item = made("li");
    item.append(button, confidence === undefined ? "" : ` confidence ${confidence.toFixed(2)}`);
    details.querySelector("ol").append(item);
  }
  details.addEventListener("toggle", () => details.open && details.scrollIntoView({ block: "nearest" }));
  return details;
}

// It is fetched when it is opened, and again at the next opening if that failed.
export function attentionElement(dialogue, message, reply) {
  const details = fromTemplate("attention");
  const [problem, figure] = [".problem", "figure"].map((part) => details.querySelector(part));
  details.addEventListener("toggle", async () => {
    if (details.open && figure.hidden) {
      problem.textContent = "Loading…";
      try {
        fillAttention(figure, message, await predict("attention", { dialogue, reply }));
        [problem.textContent, figure.hidden] = ["", false];
      } catch (error) {
        problem.textContent = `The attention cannot be shown. ${error.message}`;
      }
    }
    if (details.open) details.scrollIntoView({ block: "nearest" });
  });
  return details;
}

function fillAttention(figure, message, { prompt_tokens, reply_tokens, weights }) {
  // Empty tokens are the padding that server-side batching adds.
  const [prompt, reply] = [prompt_tokens, reply_tokens].map((tokens) => tokens.filter(Boolean));
  const table = figure.querySelector("table");
  table.replaceChildren();
  const head = table.createTHead().insertRow();
  head.append(made("th"));
  for (const textContent of prompt) {
    head.appendChild(made("th", { scope: "col" })).append(made("span", { textContent }));
  }
  const body = table.createTBody();
  reply.forEach((token, step) => {
    const [row, most] = [body.insertRow(), Math.max(...weights[step])];
    row.append(made("th", { scope: "row", textContent: `${token} ${Math.round(100 * most)}%` }));
    prompt.forEach((source, place) => {
      const cell = row.insertCell();
      cell.style.setProperty("--weight", (weights[step][place] / most).toFixed(3));
      cell.title = `${source}: ${Math.round(100 * weights[step][place])}%`;
    });
  });
  const rest = reply.at(-1) === "<end>" ? "" : "The end of the reply is not shown.";
  figure.querySelector(".cut").textContent = `${unread(message, prompt)} ${rest}`.trim();
}

// The model keeps the end of a long message. What it lost is found by counting letters.
function unread(message, tokens) {
  const letters = (text) => text.normalize("NFKC").match(/[\p{L}\p{N}]/gu)?.length ?? 0;
  // A letter outside the vocabulary comes as bytes, of which only the first counts.
  const plain = tokens.map((token) => token.replace(/^<0x[C-F].>$/, "x").replace(/^<\w+>$/, ""));
  let [missing, words] = [letters(message) - letters(plain.join("")), 0];
  if (missing <= 0) return "";
  if (tokens.includes("<long>")) return "A word marked <long> was too long for the model to read.";
  if (!message.includes(" ")) return `The model did not read the first ${missing} letters.`;
  for (const word of message.split(/\s+/)) {
    if (missing > 0) words += 1;
    missing -= letters(word);
  }
  return `The model reads only the end of a long message: the first ${words} words were cut.`;
}
