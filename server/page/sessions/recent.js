// The user's latest sessions, beside the navigation on a wide screen.
import {html, signal} from '../lib/view.js';
import {me} from '../shared/account.js';
import {address, links} from '../shared/address.js';
import {get} from '../shared/api.js';
import {useLoaded} from '../shared/widgets.js';

// changes counts what this tab has done to sessions, so that each list of them is read again.
export const changes = signal(0);

export function noteSessionsChanged() {
  changes.value++;
}

export function RecentSessions() {
  const {value: sessions = []} = useLoaded(() => get('api/sessions?mine&limit=25'), [changes.value, me.value.user]);
  const item = ({id, title}) => html`
    <li key=${id}><a href=${links.chat(id)} dir="auto" aria-current=${address.value.session === id ? 'page' : null}>${title || 'Untitled'}</a></li>`;
  return html`<ul id="recent" aria-label="Recent sessions">${sessions.map(item)}</ul>`;
}
