// All that an agent says enters the page through el, as text nodes.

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
 * Shows code blocks, `code` and **bold**. The rest of Markdown stays as written:
 * a link or an image from an agent could carry the project's secrets away.
 * @param {string} text
 */
export function prose(text) {
  const result = el('div', 'prose');
  text.split(/\n?^```.*\n?/m).forEach((block, i) => {
    if (i % 2) return result.append(el('pre', '', block));
    block.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*)/).forEach((part, j) => {
      if (j % 2 === 0) result.append(part);
      else result.append(part[0] === '`' ? el('code', '', part.slice(1, -1)) : el('strong', '', part.slice(2, -2)));
    });
  });
  return result;
}

/**
 * Spells out control and formatting characters, which could make a command or a
 * change look like another.
 * @param {string} text
 */
export function plain(text) {
  return text.replace(/[^\P{Cc}\t\n]|\p{Cf}/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}
