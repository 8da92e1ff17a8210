// All that an agent says enters the page as text nodes, or as Markdown through prose.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string | false | undefined)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`the page lacks #${id}`);
}

/**
 * @param {string} label
 * @param {string} className
 * @param {() => void} onClick
 */
export function button(label, className, onClick) {
  const element = el('button', className, label);
  element.type = 'button';
  // The second half of a double click could land on the card that came next.
  element.addEventListener('click', (event) => event.detail > 1 || onClick());
  return element;
}

/**
 * Gives an element new children, and keeps the nodes that are still right. So a
 * selection, the focus and a scroll position survive.
 * @param {Element} parent
 * @param {...(Node | string)} children
 */
export function patch(parent, ...children) {
  children.forEach((child, i) => {
    const [old, next] = [parent.childNodes[i], typeof child === 'string' ? new Text(child) : child];
    if (!old) parent.append(next);
    else if (old instanceof Text && next instanceof Text && next.data.startsWith(old.data)) old.appendData(next.data.slice(old.length));
    else if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) patch(old, ...next.childNodes);
    else old.replaceWith(next);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @type {{createHTML: (html: string) => string}} The one way that the page's policy allows. */
const markdownPolicy = Reflect.get(window, 'trustedTypes')?.createPolicy('markdown', { createHTML: String }) ?? { createHTML: String };

/** @param {string} html Markdown as the daemon has rendered it, and nothing else. */
export function prose(html) {
  const result = el('div', 'prose');
  result.innerHTML = markdownPolicy.createHTML(html);
  for (const link of result.querySelectorAll('a')) Object.assign(link, { target: '_blank', rel: 'noreferrer', title: link.href });
  return result;
}

/**
 * @template {HTMLElement} T
 * @param {T} element One that can scroll, which the keyboard must reach.
 */
export const scrollable = (element) => Object.assign(element, { tabIndex: 0 });

/**
 * Returns a command's output without colour and cursor codes, and with only the
 * last state of a line that was written over.
 * @param {string} output
 */
export function terminalText(output) {
  const overwritten = output.replace(/\x1b\[[01]?G|\x1b\[2K/g, '\r');
  const bare = overwritten.replace(/\x1b(\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~]?)/g, '');
  const lines = bare.split('\n').map((line) => line.split('\r').findLast(Boolean) ?? '');
  return lines.join('\n').replace(/[^\P{Cc}\t\n]/gu, '').trimEnd();
}

/**
 * Spells out control and formatting characters, which could make a command or a
 * change look like another.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(/[^\P{Cc}\t\n]|\p{Cf}/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}
