// Tool calls: those that await a decision, and those that have ended.
import {html} from '../lib/view.js';
import {me} from '../shared/account.js';
import {Agent, Button, Preformatted} from '../shared/widgets.js';

function Diff({diff}) {
  const colours = {'+': 'good', '-': 'bad'};
  return html`<pre tabindex="0">${diff.split(/(?<=\n)/).map(line => html`<span class=${colours[line[0]]}>${line}</span>`)}</pre>`;
}

export function Approval({conversation, pending}) {
  const decide = decision => () => conversation.start({call: pending.id, decision});
  const mayApprove = !pending.operator || me.value.operator;
  return html`
    <section class="approval" aria-label="Approval">
      <p><${Agent} name=${pending.agent} /> asks to run <code>${pending.tool}</code></p>
      ${pending.diff ? html`<${Diff} diff=${pending.diff} />` : html`<${Preformatted} text=${JSON.stringify(pending.input, null, 2)} />`}
      <div class="row">
        ${mayApprove && html`<${Button} class="main yes" action=${decide('yes')}>Yes<//>`}
        <${Button} class="no" action=${decide('no')}>No<//>
        ${!pending.operator && html`<${Button} action=${decide('always')}>Always in this session<//>`}
        ${!mayApprove && html`<span class="faint">An operator must approve this.</span>`}
      </div>
    </section>`;
}

export function ToolCall({call}) {
  const outcomes = {
    'done': {mark: '✓', colour: 'good', words: call.approved ? 'approved and done' : 'done'},
    'failed': {mark: '!', colour: 'bad', words: call.approved ? 'approved, but failed' : 'failed'},
    'denied': {mark: '✕', colour: 'faint', words: 'denied'},
    'not run': {mark: '–', colour: 'faint', words: 'not run'},
  };
  const {mark, colour, words} = outcomes[call.outcome];
  return html`
    <details class="call">
      <summary><span class=${colour}>${mark} <code>${call.tool}</code> ${words}${call.error && `: ${call.error}`}</span></summary>
      <${Preformatted} text=${JSON.stringify(call.input ?? {}, null, 2)} />
    </details>`;
}
