// The address holds the view, so that a link, Back and a reload all lead to the same place.
import {signal, useLayoutEffect} from '../lib/view.js';

const encode = encodeURIComponent;

export const links = {
  chat: (session, turn) => ['#/chat', session && encode(session), turn].filter(Boolean).join('/'),
  turn: (session, turn) => `#/turn/${encode(session)}/${turn}`,
  sessions: (query = {}) => ['#/sessions', new URLSearchParams(query).toString()].filter(Boolean).join('?'),
  routing: () => '#/routing',
};

function decode(part = '') {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

// visit counts the navigations. A view is made anew for each, and not when it changes the address itself.
function read(visit) {
  const [path, query] = location.hash.split('?');
  const [, view, session, turn] = path.split('/');
  return {view: view || 'chat', session: decode(session), turn: Number(turn) || 0, query: new URLSearchParams(query), visit};
}

export const address = signal(read(0));

export function replaceAddress(hash) {
  history.replaceState(history.state, '', hash);
  address.value = read(address.peek().visit);
}

addEventListener('hashchange', () => {
  address.value = read(address.peek().visit + 1);
});

// The browser would restore the place before the view has loaded what it shows.
history.scrollRestoration = 'manual';

// usePlace scrolls back to where the reader was in this entry of the history, once the view is ready, and notes where they leave it.
export function usePlace(ready) {
  useLayoutEffect(() => {
    if (!ready) return;
    scrollTo(0, history.state?.scroll ?? 0);
    const note = () => history.replaceState({scroll: scrollY}, '');
    const when = ['click', 'scrollend', 'beforeunload'];
    when.forEach(type => addEventListener(type, note, true));
    return () => when.forEach(type => removeEventListener(type, note, true));
  }, [ready]);
}
