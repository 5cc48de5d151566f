// Requests to usher. Addresses are relative, so the page works under any prefix.
import {signal} from '../lib/view.js';
import {browserStorage} from './storage.js';

// The token is kept by origin and not in a cookie, which other ports of localhost would be sent.
export const token = signal(browserStorage.get('token'));

// reachable is false from a request that got no answer until one that does.
export const reachable = signal(true);

// refusals counts the requests whose token was refused.
export const refusals = signal(0);

async function request(path, {body, signal, headers} = {}) {
  headers = {...headers, 'Time-Zone': Intl.DateTimeFormat().resolvedOptions().timeZone};
  if (token.value) headers.Authorization = `Bearer ${token.value}`;
  if (body) headers['Content-Type'] = 'application/json';
  let response;
  try {
    response = await fetch(path, {method: body ? 'POST' : 'GET', headers, body: body && JSON.stringify(body), signal});
  } catch (error) {
    if (error.name === 'AbortError') throw error;
    reachable.value = false;
    throw new Error('usher cannot be reached.');
  }
  reachable.value = true;
  if (response.ok) return response;
  if (response.status === 401 && !['api/me', 'api/signin'].includes(path)) refusals.value++;
  const reply = await response.json().catch(() => ({}));
  throw Object.assign(new Error(reply.error?.message ?? `usher answered with status ${response.status}`), {status: response.status});
}

export const get = async path => (await request(path)).json();
export const post = async (path, body = {}, options = {}) => (await request(path, {...options, body})).json();
export const download = async path => (await request(path)).blob();

export const sessionPath = id => `api/sessions/${encodeURIComponent(id)}`;

// events yields the server-sent events of a request. An event with an error is thrown.
export async function* events(path, options) {
  const response = await request(path, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const frames = (unread + read.value).split('\n\n');
    unread = frames.pop();
    for (const frame of frames.filter(frame => frame.startsWith('data: '))) {
      const event = JSON.parse(frame.slice('data: '.length));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}
