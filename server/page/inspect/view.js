// One turn, for an operator: who answered and why, what it cost, and each step.
import {Said, Sources} from '../chat/turn.js';
import {shortfall} from '../chat/turns.js';
import {html} from '../lib/view.js';
import {links, usePlace} from '../shared/address.js';
import {get, sessionPath} from '../shared/api.js';
import {cost, count, duration, sentence} from '../shared/format.js';
import {Agent, Alert, NotFound, useLoaded, useTitle} from '../shared/widgets.js';
import {Facts, routeFacts} from './facts.js';
import {Steps} from './steps.js';

// Route shows each choice under the one that led to its team.
function Route({steps = []}) {
  const choices = steps.filter(step => step.kind === 'agent');
  const choice = step => html`
    <li>
      <${Agent} name=${step.agent} /> ${step.handed_back && html`<span class="faint">handed the message back</span>`}
      <${Facts} pairs=${[...routeFacts(step.route ?? {}), ['Error', step.error]]} />
      <${Route} steps=${step.steps} />
    </li>`;
  return choices.length > 0 && html`<ol class="choices">${choices.map(choice)}</ol>`;
}

// withoutSteps says why a turn has no steps.
function withoutSteps(record) {
  if (record.operator) return `${record.operator} wrote this turn as a person.`;
  if (record.status === 'handed_off') return 'A person had the conversation, so no agent was asked.';
  if (record.status === 'ok') return 'This turn was imported.';
  return 'The turn ended before any step was recorded. Only its message was kept.';
}

function Summary({record}) {
  const {usage} = record;
  const states = {awaiting_approval: 'It awaits approval', handed_off: 'It went to a person'};
  const status = shortfall(record) || states[record.status];
  const wasMeasured = record.total_ms > 0;
  const firstToken = record.first_token_ms > 0 ? `${duration(record.first_token_ms)} to the first token, ` : '';
  const pairs = [
    ['Status', status && html`<span id="status" class=${record.status === 'failed' ? 'bad' : ''}>${sentence(status)}</span>`],
    ['Cost', wasMeasured && `${cost(usage) || 'Unknown'}: ${count(usage.calls, 'call')}, ${usage.input_tokens} tokens in and ${usage.output_tokens} out`],
    ['Time', wasMeasured && `${firstToken}${duration(record.total_ms)} in all`],
    ['Team version', record.route.team?.slice(0, 8)],
  ];
  return html`<${Facts} pairs=${pairs} />`;
}

export function TurnView({session, number}) {
  const path = `${sessionPath(session)}/turns/${number}`;
  const {value: record, error} = useLoaded(() => get(path), [path]);
  usePlace(Boolean(record));
  useTitle(`Turn ${number}`);
  if (error?.status === 404) return html`<${NotFound}>There is no such turn.<//>`;
  if (!record) return html`<${Alert} error=${error} />`;
  const wasRouted = record.steps?.some(step => step.kind === 'agent');
  return html`
    <a href=${links.chat(session, number)}>← The conversation</a>
    <h2>Turn ${number}</h2>
    <${Said} turn=${record} />
    <${Sources} sources=${record.sources} />
    <${Summary} record=${record} />
    ${wasRouted && html`<h2>Route</h2><${Route} steps=${record.steps} />`}
    <h2>Steps</h2>
    ${record.steps ? html`<${Steps} record=${record} path=${path} />` : html`<p class="faint">${withoutSteps(record)}</p>`}`;
}
