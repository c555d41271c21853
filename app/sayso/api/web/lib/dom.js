// Builds elements. A string always becomes a text node, so no text is ever parsed as markup.

const SVG = "http://www.w3.org/2000/svg";

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const nodes = (children) => children.flat(Infinity).filter((child) => isPresent(child) && child !== "");

function build(element, props, children) {
  element.append(...nodes(children));
  for (const [name, value] of Object.entries(props ?? {})) {
    if (name.startsWith("aria-") && typeof value === "boolean") element.setAttribute(name, value);
    else if (!isPresent(value)) continue;
    else if (name.startsWith("on")) element.addEventListener(name.slice(2).toLowerCase(), value);
    else if (name === "class") element.setAttribute(name, nodes([value]).join(" "));
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (name === "value") element.value = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/**
 * Creates an element. Props are attributes, except `onclick` and the like, `value`, `class` (a string or a
 * list) and `style` (an object, set through the CSSOM). Null and false are left out everywhere.
 */
export const h = (tag, props, ...children) => build(document.createElement(tag), props, children);

export const svg = (tag, props, ...children) => build(document.createElementNS(SVG, tag), props, children);

export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

/**
 * Returns a function that redraws `element` only if its arguments have changed. Elements with a
 * `data-key` keep the keyboard's focus, and stay open, across redraws.
 */
export function region(element, draw) {
  let lastData;
  return (...data) => {
    const serialized = JSON.stringify(data);
    if (serialized === lastData) return;
    lastData = serialized;
    const keyed = () => [...element.querySelectorAll("[data-key]")];
    const focused = keyed().findLast((each) => each.contains(document.activeElement))?.dataset.key;
    const opened = new Set(keyed().filter((each) => each.open).map((each) => each.dataset.key));
    fill(element, draw(...data));
    for (const each of keyed()) {
      if (opened.has(each.dataset.key)) each.open = true;
      if (each.dataset.key === focused) (each.querySelector("summary") ?? each).focus({ preventScroll: true });
    }
  };
}
