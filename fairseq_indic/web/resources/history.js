// Undo and redo for actions that replace a text area's content, which browsers leave out of their own history.

import { hasCommandModifier } from "./dom.js";

const MAX_UNDO_STEPS = 20;

export class TextHistory {
  #undoStates = [];
  #redoStates = [];
  #replacementText; // the text area's value after the last action
  #options;

  // `getState` returns an object with at least `text`, and `setState` restores one.
  constructor(options) {
    const { textArea, undoButton, redoButton } = (this.#options = options);
    const undo = () => this.#moveState(this.#undoStates, this.#redoStates);
    const redo = () => this.#moveState(this.#redoStates, this.#undoStates);
    undoButton.addEventListener("click", undo);
    redoButton.addEventListener("click", redo);
    textArea.form.addEventListener("keydown", (event) => {
      if (event.key.toLowerCase() !== "z" || !hasCommandModifier(event)) return;
      // After typing, and in other fields, the browser's own history applies.
      const isOtherField = event.target.isContentEditable || event.target.matches("input");
      if (isOtherField || !textArea.checkVisibility() || textArea.value !== this.#replacementText) return;
      if ((event.shiftKey ? redo : undo)()) event.preventDefault();
    });
  }

  // Applies `changes` to the current state, as one step that can be undone.
  replaceState(changes) {
    const state = this.#options.getState();
    if (state.text) this.#undoStates = [...this.#undoStates, state].slice(-MAX_UNDO_STEPS);
    this.#redoStates = [];
    this.#applyState({ ...state, ...changes });
  }

  #moveState(sourceStates, targetStates) {
    if (!sourceStates.length) return false;
    targetStates.push(this.#options.getState());
    this.#applyState(sourceStates.pop());
    this.#options.textArea.focus();
    return true;
  }

  #applyState(state) {
    const { textArea, undoButton, redoButton, setState } = this.#options;
    setState(state);
    this.#replacementText = textArea.value;
    undoButton.hidden = !this.#undoStates.length;
    redoButton.hidden = !this.#redoStates.length;
  }
}
