// Numbers and routes in words.

export const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
export const percent = share => `${Math.round(share * 100)}%`;
export const dotted = (...parts) => parts.filter(Boolean).join(' · ');
export const moment = time => new Date(time).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'});

// sentence gives an error's words a capital and a full stop. A name at their start stays as it is.
export function sentence(words) {
  const capitalised = words.replace(/^(?!usher )[a-z](?=[a-z]* )/, letter => letter.toUpperCase());
  return /[.?!]$/.test(words) ? capitalised : `${capitalised}.`;
}

export function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)}\u00a0s`;
  return `${ms.toFixed(ms < 10 ? 1 : 0)}\u00a0ms`;
}

// cost keeps three digits of a small amount, since a call may cost a thousandth of a cent. It is '' if the price is unknown.
export function cost(usage) {
  const dollars = usage.calls === 0 ? 0 : usage.cost_usd;
  if (dollars === undefined) return '';
  if (dollars === 0) return '$0';
  const decimals = Math.max(2, 2 - Math.floor(Math.log10(dollars)));
  return `$${dollars.toFixed(decimals)}`;
}

// chooser says who chose an agent.
export function chooser(route = {}) {
  const names = {
    local: `local router, ${percent(route.confidence ?? 0)}`,
    model: 'the routing model',
    fallback: 'the default agent',
    user: route.corrected ? 'your correction' : 'your choice',
  };
  return names[route.by] ?? '';
}

export const describeSource = source => [source.file, source.page ? `page ${source.page}` : source.heading].filter(Boolean).join(' › ');
