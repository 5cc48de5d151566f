// The page's frame: who is signed in, the navigation, and the view that the address names.
import {BenchView} from './bench/view.js';
import {ChatView} from './chat/view.js';
import {TurnView} from './inspect/view.js';
import {html, render} from './lib/view.js';
import {RecentSessions} from './sessions/recent.js';
import {SessionsView} from './sessions/view.js';
import {SignInView} from './signin.js';
import {canSignOut, me, signOut, startAccount} from './shared/account.js';
import {address, links} from './shared/address.js';
import {reachable} from './shared/api.js';
import {Button, NotFound} from './shared/widgets.js';

function View() {
  const {view, session, turn, query, visit} = address.value;
  if (view === 'chat') return html`<${ChatView} key=${visit} id=${session} around=${turn} />`;
  if (view === 'sessions' && me.value.stored) return html`<${SessionsView} key=${visit} query=${query} />`;
  if (view === 'turn' && session) return html`<${TurnView} key=${visit} session=${session} number=${turn} />`;
  if (view === 'routing' && me.value.operator) return html`<${BenchView} />`;
  return html`<${NotFound}>There is no such view, or it is not open to you.<//>`;
}

function Navigation() {
  const {view, session} = address.value;
  const link = (name, href, label) => html`<a id=${`to-${name}`} href=${href} aria-current=${view === name && !session ? 'page' : null}>${label}</a>`;
  return html`
    <nav aria-label="Views">
      ${link('chat', links.chat(), 'New chat')}
      ${me.value.stored && link('sessions', links.sessions(), 'Sessions')}
      ${me.value.operator && link('routing', links.routing(), 'Routing')}
    </nav>
    <div id="who" class="faint">${me.value.user} ${canSignOut() && html`<${Button} class="quiet" action=${signOut}>Sign out<//>`}</div>
    ${me.value.stored && html`<${RecentSessions} />`}`;
}

function Unreachable() {
  return html`
    <p id="unreachable" role="alert">
      usher cannot be reached, and this page keeps trying. If you have restarted <code>usher ui</code>, open the new link that it has printed.
    </p>`;
}

function App() {
  return html`
    <header><h1>usher</h1>${me.value && html`<${Navigation} />`}</header>
    <main>
      ${!reachable.value && html`<${Unreachable} />`}
      ${me.value === null && html`<${SignInView} />`}
      ${me.value && html`<${View} key=${me.value.user} />`}
    </main>`;
}

startAccount();
render(html`<${App} />`, document.getElementById('app'));
