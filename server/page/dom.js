// Everything on the page is built here, from nodes, so no text can become markup.

export function el(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith('aria-') || name === 'role') node.setAttribute(name, value);
    else node[name] = value;
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return node;
}

export const faint = (...children) => el('span', {className: 'faint'}, ...children);
export const field = (label, control) => el('label', {className: 'field'}, label, control);
export const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;
export const percent = share => `${Math.round(share * 100)}%`;
export const duration = ms => ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)}\u00a0ms` : `${(ms / 1000).toFixed(1)}\u00a0s`;

// cost keeps three digits of a small amount, since a call may cost a thousandth of a cent.
export function cost(usage) {
  const dollars = usage.calls === 0 ? 0 : usage.cost_usd;
  if (dollars === undefined) return 'unknown';
  if (dollars === 0) return '$0';
  const decimals = Math.max(2, 2 - Math.floor(Math.log10(dollars)));
  return `$${dollars.toFixed(decimals)}`;
}

// agent gives each name a steady colour, the one that it has in the terminal.
export function agent(name) {
  const sum = [...name].reduce((total, letter) => total + letter.codePointAt(0), 0);
  return el('strong', {className: `agent hue${Math.floor(sum / 9) % 4}`}, name);
}

export function alertOf(error) {
  document.getElementById('alert').textContent = error?.message ?? '';
}

// act turns work into a handler that shows what goes wrong, and ignores a second press meanwhile.
export function act(work) {
  let busy = false;
  return async event => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    alertOf(null);
    await work(event).catch(alertOf);
    busy = false;
  };
}

export const button = (label, work, className = '') => el('button', {type: 'button', className, onclick: act(work)}, label);
