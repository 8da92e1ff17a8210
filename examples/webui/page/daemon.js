/** @import {State} from './types.js' */

// The token comes in the fragment of the address that the daemon printed. It is
// kept for this tab's reloads, and taken out of the address bar.
if (location.hash) {
  sessionStorage.setItem('token', location.hash.slice(1));
  history.replaceState(null, '', '/');
}
addEventListener('hashchange', () => location.reload());
const headers = { Authorization: `Bearer ${sessionStorage.getItem('token')}` };

/**
 * Throws the daemon's own words if it refuses.
 * @param {'send' | 'steer' | 'reply' | 'stop' | 'reset'} action
 * @param {object} body
 */
export async function post(action, body) {
  const response = await fetch(`/api/${action}`, { method: 'POST', headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
}

/**
 * Yields each state, and undefined when the connection is lost and will be tried
 * again. It returns if the daemon refuses the token.
 * @returns {AsyncGenerator<State | undefined>}
 */
export async function* states() {
  for (;;) {
    try {
      const response = await fetch('/api/states', { headers });
      if (!response.ok || !response.body) return;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let partial = '';
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        const lines = read.value.split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? '';
        for (const line of lines) yield JSON.parse(line);
      }
    } catch (error) {
      console.warn(error);
    }
    yield undefined;
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
