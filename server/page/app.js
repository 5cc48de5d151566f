import {api, hasToken, keepToken} from './api.js';
import {benchView} from './bench.js';
import {chatView} from './chat.js';
import {act, alertOf, button, count, el, faint, field, fill} from './dom.js';
import {waitingView} from './handoff.js';
import {turnView} from './turn.js';

const main = document.querySelector('main'), nav = document.querySelector('nav');
let me, shown = 0;

async function sessionsView() {
  const list = el('ul', {className: 'sessions'}), query = el('input', {type: 'search', id: 'query', autofocus: true});
  const search = async () => {
    const sessions = await api(`sessions?q=${encodeURIComponent(query.value)}`);
    fill(list, sessions.map(s => el('li', {},
      el('a', {href: `#/chat/${s.id}/${s.turn ?? ''}`}, s.match ?? (s.title || 'Untitled')),
      faint([s.turn ? `turn ${s.turn}` : count(s.turns, 'turn'), new Date(s.updated).toLocaleString(), s.user !== me.user && s.user,
        s.status === 'awaiting_approval' && 'awaiting approval', s.status === 'handed_off' && 'with a person'].filter(Boolean).join(' · ')))),
    !sessions.length && faint(query.value ? 'No turn holds those words.' : 'There are no sessions yet.'));
  };
  await search();
  return [me.operator && await waitingView(), el('form', {className: 'row', onsubmit: act(search)}, field('Search all turns', query), el('button', {}, 'Search')), list];
}

function signInView() {
  const token = el('input', {type: 'password', id: 'token', autocomplete: 'off', autofocus: true});
  const submit = async () => {
    const reply = await api('signin', {token: token.value.trim()}).catch(error => {
      throw error.status === 401 ? new Error('That token is not valid.') : error;
    });
    keepToken(reply.token);
    await show();
    if (!me) throw new Error('That token is not valid.');
  };
  return [
    el('h2', {}, 'Sign in'),
    el('p', {}, 'Under ', el('code', {}, 'usher ui'), ', press Enter in its terminal for a new link. Under ', el('code', {}, 'usher serve'),
      ', give a token from ', el('code', {}, 'usher tokens create'), '.'),
    el('form', {className: 'row', onsubmit: act(submit)}, field('Token', token), el('button', {className: 'main'}, 'Sign in')),
  ];
}

async function signOut() {
  await api('signout', {}).catch(error => {
    if (error.status !== 401) throw error;
  });
  keepToken(null);
  await show();
}

async function identify() {
  if (location.hash.startsWith('#code=')) {
    const code = location.hash.slice('#code='.length);
    history.replaceState(null, '', '#/chat');
    await api('signin', {code}).then(reply => keepToken(reply.token), error => hasToken() || alertOf(error));
  }
  me = await api('me').catch(error => error.status === 401 ? null : Promise.reject(error));
  nav.hidden = !me;
  document.getElementById('to-sessions').hidden = !me?.stored;
  document.getElementById('to-routing').hidden = !me?.operator;
  fill(document.getElementById('who'), me?.user, me && hasToken() && button('Sign out', signOut, 'quiet'));
}

async function show() {
  const mine = ++shown;
  await identify();
  const [, name = 'chat', session, turn] = location.hash.split('/');
  const views = {chat: chatView, sessions: sessionsView, turn: turnView, routing: benchView};
  const view = me ? await (views[name] ?? chatView)(me, session, Number(turn)) : signInView();
  if (mine !== shown) return;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${name}` && !session ? 'page' : null;
  fill(main, view);
  (main.querySelector('.found') ?? main.querySelector('.turn:last-of-type'))?.scrollIntoView();
  main.querySelector('[autofocus]')?.focus({preventScroll: true});
}

const refresh = () => { alertOf(null); show().catch(alertOf); };
addEventListener('hashchange', refresh);
document.getElementById('to-chat').onclick = () => { if (location.hash === '#/chat') refresh(); };
refresh();
