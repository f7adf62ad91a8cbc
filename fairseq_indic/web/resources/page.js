// View navigation.

import { capabilities } from "./api.js";
import { getElement } from "./dom.js";
import { clearMessage, promptForKey } from "./messages.js";
import "./translate.js";
import "./summarize.js";
import "./search.js";

document.querySelector("nav [href='#search']").hidden = !capabilities.indexLanguage;
const links = [...document.querySelectorAll("nav a:not([hidden])")];
const getCurrentLink = () => links.find((link) => link.hash === location.hash) ?? links[0];
const getView = (link) => getElement(`${link.hash.slice(1)}-view`);

function focusCurrentField() {
  const field = getView(getCurrentLink()).querySelector("textarea, [type=search]");
  (getElement("key-form").hidden ? field : getElement("key")).focus({ preventScroll: true });
}

function showView() {
  for (const link of links) {
    link.ariaCurrent = link === getCurrentLink() ? "page" : null;
    getView(link).hidden = link !== getCurrentLink();
  }
  document.title = `${getCurrentLink().textContent} · fairseq-indic`;
  clearMessage();
  focusCurrentField();
}

// These controls disappear when they are used, and would take the focus with them.
getElement("key-form").addEventListener("submit", focusCurrentField);
for (const id of ["message-action", "message-close"]) {
  // A tap has a nonzero `detail`, and must not open the on-screen keyboard.
  getElement(id).addEventListener("click", (event) => event.detail || focusCurrentField());
}

addEventListener("hashchange", showView);
showView();
if (capabilities.keyRequired) promptForKey(() => {});
