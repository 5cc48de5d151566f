// What an operator sees of the sessions that a person has.
import {api} from './api.js';
import {act, button, el, faint} from './dom.js';

// waitingView lists those sessions, or is empty if there are none.
export async function waitingView() {
  const sessions = await api('handoffs');
  const row = session => {
    const details = [
      session.user,
      session.unanswered ? 'needs a reply' : 'answered',
      new Date(session.updated).toLocaleString(),
      session.undelivered && 'the webhook has yet to be told',
    ];
    return el('li', {}, el('a', {href: `#/chat/${session.id}`}, session.title || 'Untitled'), faint(details.filter(Boolean).join(' · ')));
  };
  return sessions.length > 0 && el('section', {id: 'waiting'}, el('h2', {}, 'Waiting for a person'), el('ul', {className: 'sessions'}, sessions.map(row)));
}

// replyForm lets an operator answer in a session, and calls onSent when they have.
export function replyForm(session, onSent) {
  const input = el('textarea', {id: 'reply', rows: 2, placeholder: 'Reply as a person', 'aria-label': 'Reply as a person'});
  const send = release => async () => {
    await api(`sessions/${session()}/reply`, {text: input.value, release});
    input.value = '';
    await onSent();
  };
  return el('form', {className: 'row reply', hidden: true, onsubmit: act(send(false))},
    input, el('button', {className: 'main', id: 'send-reply'}, 'Reply'), button('Release to the team', send(true), 'release'));
}
