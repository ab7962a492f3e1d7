// Elements are only ever given text, never markup, so a user's words stay words.

export const $ = (selector) => document.querySelector(selector);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const briefly = new Intl.NumberFormat("en", { notation: "compact" }).format;

let fading;

/** Show a message. An error stays until it is clicked or replaced. */
export function say(text, isError = false) {
  const message = Object.assign($("#message"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
  message.onclick = () => say("");
  clearTimeout(fading);
  if (!isError) fading = setTimeout(() => (message.hidden = true), 4000 + 40 * text.length);
}
