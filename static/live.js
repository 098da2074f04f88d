// The live view of a probe: its text as it arrives, beside its timeline.

import { announce } from "./page.js";
import { duration, showLive } from "./run.js";

const BLOCK = 4000;
const UNPRINTABLE =
  /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u200b\u2060-\u2064\u{e0000}-\u{e01ef}]/gu;

function visible(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0).toString(16);
    if (code.length > 4) return `\\U${code.padStart(8, "0")}`;
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** Appends text in blocks, once a frame, so that layout costs the same however long the reply is. */
class Stream {
  #pending = "";
  #block = null;

  constructor(element) {
    this.element = element;
  }

  add(text) {
    if (!this.#pending) requestAnimationFrame(() => this.#flush());
    this.#pending += text;
  }

  clear() {
    this.element.replaceChildren();
    this.#pending = "";
    this.#block = null;
  }

  #flush() {
    const { element } = this;
    const following = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
    let text = visible(this.#pending);
    this.#pending = "";
    while (text) {
      this.#block ??= element.appendChild(document.createElement("div")).appendChild(new Text());
      const room = BLOCK - this.#block.length;
      const cut =
        text.length <= room ? text.length : text.lastIndexOf("\n", room) + 1 || text.lastIndexOf(" ", room) + 1 || room;
      this.#block.appendData(text.slice(0, cut));
      text = text.slice(cut);
      if (text || this.#block.length >= BLOCK) {
        this.#block.parentElement.className = "full";
        this.#block = null;
      }
    }
    if (following) element.scrollTop = element.scrollHeight;
  }
}

export function watchProbe() {
  const run = showLive();
  const text = new Stream(run.querySelector(".reply"));
  const title = run.querySelector("[data-title]");
  run.scrollIntoView({ block: "nearest" });
  announce("Sent.");
  return {
    delta: (data) => {
      if (title.textContent !== "Reply") title.textContent = "Reply";
      text.add(data.text);
    },
    chunk: (data) => {
      title.textContent = "Raw response so far. The adapter picks the reply out of it when it ends";
      text.add(data.text);
    },
    reset: () => text.clear(),
    retry: () => text.clear(),
    step: ({ name, at, detail }) => {
      const [item, label, strong, took] = ["li", "span", "strong", "span"].map((tag) => document.createElement(tag));
      strong.textContent = name === "first_token" ? "first text" : name.replace("_", " ");
      label.append(strong, name === "end" ? "" : ` ${detail}`); // the stored result puts the outcome in words
      Object.assign(took, { className: "took", textContent: duration(at) });
      item.append(label, took);
      run.querySelector(".timeline").append(item);
      // A screen reader hears the milestones now and the reply at the end, not every token.
      if (name === "first_token") announce("The reply is arriving.");
      if (name === "retry") announce(`Trying again. ${detail}`);
    },
  };
}
