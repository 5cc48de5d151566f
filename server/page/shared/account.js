// Who is signed in. All the browser's tabs share that.
import {effect, signal} from '../lib/view.js';
import {replaceAddress, links} from './address.js';
import {get, post, reachable, refusals, token} from './api.js';
import {browserStorage, prefix, tabStorage} from './storage.js';

// me is the user with their team, null if nobody is signed in, and undefined until that is known.
export const me = signal(undefined);

// linkFault is why the link in the address did not sign in.
export const linkFault = signal(null);

export const canSignOut = () => Boolean(token.value);

function keepToken(value) {
  token.value = value;
  browserStorage.set('token', value);
}

// identify asks who the token belongs to. While usher cannot answer, the page stays as it is.
export async function identify() {
  try {
    const user = await get('api/me');
    if (JSON.stringify(user) !== JSON.stringify(me.peek())) me.value = user;
  } catch (error) {
    if (error.status === 401 || error.status === 403) me.value = null;
    else reachable.value = false;
  }
}

export async function signIn(typed) {
  const wrong = new Error('Wrong token.');
  // A header cannot hold other characters, so with one of them no request could be made at all.
  if (!/^[\x21-\x7e]+$/.test(typed)) throw wrong;
  const reply = await post('api/signin', {token: typed}).catch(error => Promise.reject(error.status === 401 ? wrong : error));
  keepToken(reply.token);
  await identify();
  if (!me.value) throw wrong;
}

// signOut also forgets the drafts, since the browser may be someone else's.
export async function signOut() {
  await post('api/signout').catch(error => error.status === 401 || Promise.reject(error));
  me.value = null;
  token.value = null;
  browserStorage.clear();
  tabStorage.clear();
}

async function useLink() {
  const code = location.hash.match(/^#code=(.*)/)?.[1];
  if (code === undefined) return;
  replaceAddress(links.chat());
  try {
    keepToken((await post('api/signin', {code})).token);
    linkFault.value = null;
  } catch (error) {
    linkFault.value = error;
  }
}

export function startAccount() {
  const start = () => useLink().then(identify);
  start();
  addEventListener('hashchange', event => event.newURL.includes('#code=') && start());
  addEventListener('storage', event => {
    if (event.key !== null && event.key !== `${prefix}token`) return;
    token.value = browserStorage.get('token');
    if (!token.value) tabStorage.clear();
    identify();
  });
  effect(() => {
    if (refusals.value > 0) queueMicrotask(identify);
  });
  setInterval(() => reachable.value || identify(), 2000);
}
