// The chat: a session's turns, and the form for the next.
import {computed, html, useEffect, useLayoutEffect, useMemo, useRef} from '../lib/view.js';
import {SessionMenu} from '../sessions/menu.js';
import {noteSessionsChanged} from '../sessions/recent.js';
import {me} from '../shared/account.js';
import {links, replaceAddress} from '../shared/address.js';
import {reachable} from '../shared/api.js';
import {Agent, Alert, Button, NotFound, useRepeated, useTitle} from '../shared/widgets.js';
import {Composer, ReplyForm} from './composer.js';
import {Conversation} from './conversation.js';
import {draftFor} from './draft.js';
import {useEndInView} from './scroll.js';
import {RunningTurn, Turn} from './turn.js';
import {UnstoredConversation} from './unstored.js';

function Welcome() {
  const specialists = me.value.agents.filter(agent => !agent.team);
  return html`
    <div class="welcome">
      <h2>Ask anything. One of these will answer:</h2>
      <dl>${specialists.map(agent => html`<dt><${Agent} name=${agent.name} /></dt><dd>${agent.description}</dd>`)}</dl>
      <p class="faint">Start a message with @ and a name to choose who.</p>
    </div>`;
}

function Turns({conversation, found, isOwn}) {
  // Reading the running turn itself would draw all the others again for each piece of its text.
  const isIdle = useMemo(() => computed(() => conversation.running.value === null), [conversation]).value;
  const turns = conversation.turns.value;
  const session = conversation.session.value;
  const canAsk = isIdle && isOwn && session?.status !== 'handed_off';
  const showEarlier = async () => {
    const first = document.querySelector('.turn');
    const top = first.getBoundingClientRect().top;
    await conversation.showEarlier();
    requestAnimationFrame(() => scrollBy(0, first.getBoundingClientRect().top - top));
  };
  const turnView = (turn, i) => html`
    <${Turn} key=${turn.snapshot} conversation=${conversation} turn=${turn} canAsk=${canAsk} isIdle=${isIdle} isFound=${turn.turn === found}
      isLast=${turn.turn === (session?.turns ?? turns.length)} byPerson=${!turn.input && (turn.status === 'handed_off' || turns[i - 1]?.status === 'handed_off')} />`;
  return html`
    ${!conversation.id && isIdle && turns.length === 0 && html`<${Welcome} />`}
    ${conversation.hasEarlier && html`<${Button} class="quiet earlier" action=${showEarlier}>Earlier turns<//>`}
    ${turns.map(turnView)}
    ${conversation.hasLater ? html`<${Button} class="quiet later" action=${() => conversation.showLater()}>Later turns<//>` : html`<${RunningTurn} conversation=${conversation} />`}`;
}

// useConversation opens a session, and keeps it as the server has it. A person's replies come unasked, so those are looked for often.
function useConversation(id, around) {
  const conversation = useMemo(() => me.value.stored ? new Conversation(id, around) : new UnstoredConversation(me.value.agents), []);
  useEffect(() => () => conversation.close(), []);
  useEffect(() => {
    if (reachable.value) conversation.refresh();
  }, [reachable.value]);
  const waits = ['handed_off', 'awaiting_approval'].includes(conversation.session.value?.status);
  useRepeated(() => conversation.refresh(), waits ? 1500 : 15_000);
  return conversation;
}

export function ChatView({id, around}) {
  const conversation = useConversation(id, around);
  const log = useRef();
  const toEnd = useEndInView(log, !around);
  const session = conversation.session.value;
  const fault = conversation.fault.value;
  const isOwn = !id || (session?.user === me.value.user && !session.shared);
  const draft = draftFor(id);
  useTitle(session?.title);
  useLayoutEffect(() => log.current.querySelector('.found')?.scrollIntoView(), [session === null]);
  const send = async agent => {
    await draft.send((message, key) => conversation.start({...message, agent}, key + agent.replace(/[^ -~]/g, '')));
    toEnd();
    noteSessionsChanged();
    if (id || !conversation.id || !log.current) return;
    draft.moveTo(draftFor(conversation.id));
    replaceAddress(links.chat(conversation.id));
  };
  const deleted = () => location.assign(links.sessions());
  const missing = fault?.status === 404 || (id && !me.value.stored);
  const repliesAsPerson = me.value.operator && session?.status === 'handed_off';
  return html`
    ${missing && html`<${NotFound}>There is no such session, or it is not yours.<//>`}
    ${!missing && reachable.value && html`<${Alert} error=${fault} />`}
    ${!missing && session && html`
      <div class="session-bar">
        <h2 dir="auto">${session.title || 'Untitled'}${!isOwn && html` <span class="faint">${session.user}</span>`}</h2>
        <${SessionMenu} session=${session} onRenamed=${() => conversation.refresh()} onDeleted=${deleted} />
      </div>`}
    <div class="log" role="log" ref=${log}>${!missing && html`<${Turns} conversation=${conversation} found=${around} isOwn=${isOwn} />`}</div>
    <div class="forms">
      ${!missing && repliesAsPerson && html`<${ReplyForm} conversation=${conversation} draft=${draftFor(`reply ${id}`)} />`}
      ${!missing && isOwn && html`<${Composer} conversation=${conversation} draft=${draft} send=${send} />`}
    </div>`;
}
