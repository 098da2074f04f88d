// A code editor in place of a textarea. The textarea stays the form's field, and always holds the same text.

/** Return `goTo(line)`, `mark(problems)` and `fold(first, last, label)`. Without Ace, only the first does anything. */
export function codeEditor(textarea, keysHelp) {
  return window.ace ? withAce(textarea, keysHelp) : plain(textarea);
}

function plain(textarea) {
  function goTo(line) {
    const lines = textarea.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    textarea.focus();
    textarea.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    textarea.scrollTop = (line - 1) * parseFloat(getComputedStyle(textarea).lineHeight) - textarea.clientHeight / 2;
  }
  return { goTo, mark() {}, fold() {} };
}

function withAce(textarea, keysHelp) {
  const box = Object.assign(document.createElement("div"), { className: "code-editor" });
  textarea.after(box);
  ace.config.set("useStrictCSP", true); // its styles come from ace.css and ours, and none is inline
  const editor = ace.edit(box, {
    value: textarea.value,
    mode: "ace/mode/python",
    theme: { cssClass: "ace-clippyops" },
    newLineMode: "unix",
    useWorker: false,
    showPrintMargin: false,
    showFoldWidgets: false,
    minLines: 20,
    maxLines: 28,
  });
  // These offer themes whose styles are not loaded, or take a key that the browser needs.
  for (const command of ["showSettingsMenu", "openCommandPalette", "gotoline"]) editor.commands.removeCommand(command);

  const input = editor.textInput.getElement();
  input.id = `${textarea.id}_editor`;
  const label = Object.assign(textarea.labels[0], { id: `${textarea.id}_label`, htmlFor: input.id });
  input.setAttribute("aria-labelledby", label.id); // Ace keeps rewriting aria-label
  input.setAttribute("aria-describedby", keysHelp.id);
  textarea.hidden = true;
  keysHelp.hidden = false;
  keepInStep(editor, textarea);
  letTabLeave(editor);

  const { session } = editor;
  let markers = [];
  function mark(problems) {
    for (const marker of markers) session.removeMarker(marker);
    markers = problems.map(({ line, level }) => session.highlightLines(line - 1, line - 1, `problem-line ${level}`).id);
    session.setAnnotations(problems.map(({ line, level, message }) => ({ row: line - 1, type: level, text: message })));
  }
  function goTo(line) {
    editor.gotoLine(line, 0, false);
    editor.focus();
    box.scrollIntoView({ block: "nearest" });
  }
  return { goTo, mark, fold: (first, last, label) => foldUntilChanged(session, first, last, label) };
}

/** The label speaks of the lines as they are now, so a change among them unfolds them. */
function foldUntilChanged(session, first, last, label) {
  const fold = session.addFold(label, new ace.Range(first - 1, 0, last - 1, session.getLine(last - 1).length));
  const text = session.getTextRange(fold.range);
  session.on("change", () => {
    if (session.getAllFolds().includes(fold) && session.getTextRange(fold.range) !== text) session.expandFold(fold);
  });
}

function keepInStep(editor, textarea) {
  function fromTextarea() {
    if (textarea.value !== editor.getValue()) editor.session.doc.setValue(textarea.value);
  }
  editor.on("change", () => {
    textarea.value = editor.getValue();
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
  });
  textarea.addEventListener("input", fromTextarea);
  addEventListener("pageshow", fromTextarea); // after Back, the browser puts the draft into the textarea
}

/** Tab indents only from a click or a key in the editor until Escape, so that it never traps the keyboard. */
function letTabLeave(editor) {
  let editing = false;
  editor.on("mousedown", () => (editing = true));
  editor.on("blur", () => (editing = false));
  function onKey(event) {
    if (event.key === "Escape") editing = false;
    else if (event.key === "Tab" && !editing) event.stopPropagation();
    else if (event.key !== "Shift") editing = true;
  }
  editor.container.addEventListener("keydown", onKey, { capture: true });
}
