// One turn: the message, its answers, and what can be done about it.
import {html, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {links} from '../shared/address.js';
import {chooser, cost, describeSource, dotted, duration, sentence} from '../shared/format.js';
import {Agent, Button, CopyButton} from '../shared/widgets.js';
import {Approval, ToolCall} from './approval.js';
import {Correction} from './correction.js';
import {JSONAnswer, Markdown} from './markdown.js';
import {shortfall} from './turns.js';

// Drawing more of a paste than this would stall the page.
const longestMessage = 20_000;

export function Said({turn}) {
  const names = (turn.attachments ?? []).map(file => file.name);
  const isCut = turn.input.length > longestMessage;
  return html`
    ${turn.input && html`<p class="said" dir="auto" tabindex="0">${turn.input.slice(0, longestMessage)}${isCut && ' […]'}</p>`}
    ${names.length > 0 && html`<p class="attached faint">Attached: ${names.join(', ')}</p>`}`;
}

export function Sources({sources = []}) {
  return sources.length > 0 && html`<p class="sources faint">Sources: ${sources.map(describeSource).join('; ')}</p>`;
}

function Answer({answer, isJSON, byPerson, showsError}) {
  const Body = isJSON ? JSONAnswer : Markdown;
  return html`
    <div class="answer">
      <div><${Agent} name=${answer.agent || 'assistant'} /> <span class="faint">${byPerson ? 'written by a person' : chooser(answer.route)}</span></div>
      ${answer.calls.map(call => html`<${ToolCall} call=${call} />`)}
      ${answer.text && html`<${Body} text=${answer.text} />`}
      ${showsError && answer.error && html`<p class="bad">${sentence(answer.error)}</p>`}
    </div>`;
}

function Answers({turn, byPerson}) {
  const passedOn = turn.status === 'handed_off' && turn.input && !turn.text;
  if (passedOn) return html`<p class="faint">Passed on to the person who has this conversation.</p>`;
  const shown = turn.answers.filter(answer => answer.text || !byPerson);
  return html`
    ${turn.handedBack.map(name => html`<p class="faint"><${Agent} name=${name} /> handed the message back.</p>`)}
    ${shown.map(answer => html`<${Answer} answer=${answer} isJSON=${Boolean(turn.output)} byPerson=${byPerson} showsError=${turn.status === 'ok'} />`)}
    <${Sources} sources=${turn.sources} />
    ${byPerson && turn.status === 'ok' && html`<p class="faint">The team has the conversation again.</p>`}`;
}

// canAsk says that the reader may start a turn in this session now.
function Actions({conversation, turn, isLast, canAsk}) {
  const [correcting, setCorrecting] = useState(false);
  const isOwn = !conversation.session.value || conversation.session.value.user === me.value.user;
  const canCorrect = turn.input && turn.status !== 'handed_off' && me.value.agents.length > 1 && (canAsk || !isOwn);
  const canRetry = canAsk && turn.input && (isLast || shortfall(turn));
  return html`
    <div class="row actions faint">
      ${turn.text && html`<${CopyButton} text=${turn.text} what="answer" />`}
      ${canRetry && html`<${Button} class="quiet retry" action=${() => conversation.start({again: turn.snapshot})}>Retry<//>`}
      ${canCorrect && html`<button class="quiet wrong" aria-expanded=${correcting} onClick=${() => setCorrecting(!correcting)}>Wrong agent?</button>`}
      ${me.value.operator && conversation.id && html`<a class="why" href=${links.turn(conversation.id, turn.turn)}>Why?</a>`}
      ${turn.usage?.calls > 0 && html`<span>${dotted(duration(turn.total_ms), cost(turn.usage))}</span>`}
    </div>
    ${correcting && canCorrect && html`<${Correction} conversation=${conversation} turn=${turn} canAsk=${canAsk} />`}`;
}

export function Turn({conversation, turn, isLast, canAsk, isIdle, byPerson, isFound}) {
  const why = shortfall(turn);
  return html`
    <article class=${isFound ? 'turn found' : 'turn'}>
      <${Said} turn=${turn} />
      <${Answers} turn=${turn} byPerson=${byPerson} />
      ${why && html`<p class="shortfall bad">${sentence(why)}</p>`}
      ${isIdle && turn.pending?.map(pending => html`<${Approval} key=${pending.id} conversation=${conversation} pending=${pending} />`)}
      <${Actions} conversation=${conversation} turn=${turn} isLast=${isLast} canAsk=${canAsk} />
    </article>`;
}

export function RunningTurn({conversation}) {
  const turn = conversation.running.value;
  return turn && html`
    <article class="turn running" aria-busy="true">
      <${Said} turn=${turn} />
      <${Answers} turn=${turn} />
      ${turn.notices.map(notice => html`<p class="faint">${sentence(notice)}</p>`)}
      <p class="faint working">${turn.progress || 'working'}…</p>
    </article>`;
}
