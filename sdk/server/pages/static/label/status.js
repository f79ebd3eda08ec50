// What the page says of the whole job, and of whether the work is saved.

import { $, count, fill, h } from "../dom.js";
import { causeOf } from "./server.js";

const grouped = (number) => number.toLocaleString("en");

let dismissedNotice = null;

/** Screen readers announce a live region whenever it is written to, so only a change is written. */
export function setText(element, text) {
  if (element.textContent !== text) fill(element, text);
}

export function renderStatus(queue) {
  renderSaving(queue);
  if (!queue.news) return;
  renderProgress(queue.news.progress, queue.outbox.firstAnswers);
  const rest = (!queue.outbox.size && queue.news.rest) || { state: "working", title: "One moment…", text: "" };
  $("#rest").dataset.state = rest.state;
  setText($("#rest h2"), rest.title);
  setText($("#rest p"), rest.text);
}

function renderSaving(queue) {
  const { error, outbox } = queue;
  const [state, text] = savingState(queue);
  $("#saving").dataset.state = state;
  setText($("#saving"), text);
  const kept = outbox.size ? ` This browser keeps ${count(outbox.size, "answer")} to send later.` : "";
  setText($("#trouble"), error ? `${causeOf(error)}${kept}` : "");
}

function savingState({ error, outbox, current }) {
  if (error) return ["trouble", "Not connected"];
  if (outbox.size) return ["saving", "Saving…"];
  if (current?.hasDraft) return ["draft", "Draft kept"];
  if (current?.form.isEdited) return ["draft", "Not saved yet"];
  return ["saved", "Saved"];
}

function renderProgress(progress, unsent) {
  const done = progress.done + unsent;
  const left = Math.max(0, progress.left - unsent);
  const own = progress.own < progress.done ? ` (${grouped(progress.own + unsent)} by you)` : "";
  const toGo = [progress.qualifier, grouped(left), "to go"].filter(Boolean).join(" ");
  const isKnown = left > 0 || !progress.qualifier; // between two batches, the next one is yet to be planned
  const byHand = progress.notice && h("span", {}, ", all by hand");
  fill($("#counts"), `${grouped(done)} done`, h("span.own", {}, own), isKnown ? ` · ${toGo}` : "", byHand);
  Object.assign($("progress"), { max: Math.max(progress.total, done, 1), value: done });
  $("#outlook").hidden = !progress.notice || progress.notice === dismissedNotice;
  setText($("#outlook span"), progress.notice);
}

export function dismissOutlook() {
  dismissedNotice = $("#outlook span").textContent;
  $("#outlook").hidden = true;
}
