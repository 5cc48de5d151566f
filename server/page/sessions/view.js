// The list of sessions and the search. The address has the words, and how many rows are shown.
import {html, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {links, replaceAddress, usePlace} from '../shared/address.js';
import {get} from '../shared/api.js';
import {count, dotted, moment} from '../shared/format.js';
import {Alert, useLoaded, useRepeated, useTitle} from '../shared/widgets.js';
import {SessionMenu} from './menu.js';
import {changes} from './recent.js';

const aPage = 50;
const mostAtOnce = 1000;

// readRows reads one row more than is wanted, which shows whether there are more.
async function readRows(words, wanted) {
  const rows = [];
  for (let full = true; full && rows.length <= wanted;) {
    const limit = Math.min(wanted + 1 - rows.length, mostAtOnce);
    const page = await get(`api/sessions?${new URLSearchParams({q: words, offset: rows.length, limit})}`);
    rows.push(...page);
    full = page.length === limit;
  }
  return {rows: rows.slice(0, wanted), hasMore: rows.length > wanted};
}

function Row({row}) {
  const states = {awaiting_approval: 'awaiting approval', handed_off: 'with a person', failed: 'the last turn failed'};
  const details = dotted(row.turn ? `turn ${row.turn}` : count(row.turns, 'turn'), moment(row.updated), row.user !== me.value.user && row.user, states[row.status]);
  return html`
    <li>
      <div>
        <a href=${links.chat(row.id, row.turn)} dir="auto">${row.title || 'Untitled'}</a>
        ${row.excerpt && html`<p class="excerpt" dir="auto">${row.excerpt.before}<mark>${row.excerpt.match}</mark>${row.excerpt.after}</p>`}
        <div class="faint">${details}</div>
      </div>
      <${SessionMenu} session=${row} />
    </li>`;
}

function Waiting({sessions}) {
  const row = session => html`
    <li key=${session.id}>
      <div>
        <a href=${links.chat(session.id)} dir="auto">${session.title || 'Untitled'}</a>
        <div class="faint">
          ${dotted(session.user, session.unanswered ? 'needs a reply' : 'answered', moment(session.updated), session.undelivered && 'the webhook has yet to be told')}
        </div>
      </div>
    </li>`;
  return sessions.length > 0 && html`<section id="waiting"><h2>Waiting for a person</h2><ul class="sessions">${sessions.map(row)}</ul></section>`;
}

export function SessionsView({query}) {
  const words = query.get('q') ?? '';
  const wanted = Math.max(aPage, Number(query.get('rows')) || 0);
  const [typed, setTyped] = useState(words);
  const [looks, setLooks] = useState(0);
  const {value, error} = useLoaded(() => readRows(words, wanted), [words, wanted, changes.value]);
  const waiting = useLoaded(async () => me.value.operator ? get('api/handoffs') : [], [looks, changes.value]);
  useRepeated(() => setLooks(looks + 1), 5000);
  usePlace(Boolean(value && waiting.value));
  useTitle('Sessions');
  const search = event => {
    event.preventDefault();
    replaceAddress(links.sessions(typed.trim() ? {q: typed.trim()} : {}));
  };
  const showMore = () => replaceAddress(links.sessions({...Object.fromEntries(query), rows: wanted + aPage}));
  return html`
    ${!words && html`<${Waiting} sessions=${waiting.value ?? []} />`}
    <h2>Sessions</h2>
    <form class="row" role="search" onSubmit=${search}>
      <label class="field">Search all turns <input id="query" type="search" dir="auto" value=${typed} onInput=${event => setTyped(event.target.value)} /></label>
      <button>Search</button>
    </form>
    <${Alert} error=${error} />
    <ul id="sessions" class="sessions">${value?.rows.map(row => html`<${Row} key=${`${row.id} ${row.turn}`} row=${row} />`)}</ul>
    ${value?.rows.length === 0 && html`<p class="faint" role="status">${words ? 'No turn holds those words.' : 'There are no sessions yet.'}</p>`}
    ${value?.hasMore && html`<p><button id="more" onClick=${showMore}>Show more</button></p>`}`;
}
