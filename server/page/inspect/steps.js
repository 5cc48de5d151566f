// A turn's steps as a waterfall. A model call opens to show its request.
import {html, useState} from '../lib/view.js';
import {get} from '../shared/api.js';
import {cost, count, dotted, duration} from '../shared/format.js';
import {Agent, Alert, Preformatted, useLoaded} from '../shared/widgets.js';
import {Facts, routeFacts} from './facts.js';

const indented = value => html`<${Preformatted} text=${JSON.stringify(value, null, 2)} />`;

// rowsOf lists the steps with their depths. Model calls are numbered as the server numbers them.
function rowsOf(steps) {
  const rows = [];
  let calls = 0;
  const add = (step, depth, isLater) => {
    if (step.kind === 'model') calls++;
    rows.push({step, depth, isLater, call: step.kind === 'model' ? calls : 0});
    for (const inner of step.steps ?? []) add(inner, depth + 1, isLater);
  };
  for (const step of steps) add(step, 0, step.name === 'later');
  return rows;
}

function Block({block}) {
  const partText = part => part.toolRequest ? `${part.toolRequest.name} ${JSON.stringify(part.toolRequest.input)}` : part.text;
  const text = block.message?.content.map(partText).join('\n') ?? block.text ?? '(not stored)';
  return html`
    <div class=${`request-block mark-${block.mark.split(' ')[0]}`}>
      <span class="faint">${dotted(block.role, block.turn ? `${block.mark} ${block.turn}` : block.mark, block.tool)}</span>
      <${Preformatted} text=${text} />
      ${block.images?.map(source => html`<img src=${source} alt="An image that the model was shown" />`)}
    </div>`;
}

function Request({path}) {
  const {value, error} = useLoaded(() => get(path), [path]);
  if (!value) return html`<${Alert} error=${error} />`;
  const {blocks, ...sent} = value;
  return html`
    ${blocks.map(block => html`<${Block} block=${block} />`)}
    <details><summary>Exactly as sent, with ${count(sent.tools?.length ?? 0, 'tool')}</summary>${indented(sent)}</details>`;
}

function Title({step}) {
  const names = {
    route: step.name === 'local' ? 'local router' : 'routing',
    agent: html`<${Agent} name=${step.agent ?? step.name ?? ''} />`,
    model: html`model <code>${step.name}</code>`,
    tool: html`tool <code>${step.name}</code>`,
    summary: step.name === 'later' ? 'summary up to here, written later' : 'summary',
  };
  const decisions = {yes: 'approved', always: 'approved for the session', no: 'denied'};
  const remarks = dotted(
    step.usage?.input_tokens && `${step.usage.input_tokens} in, ${step.usage.output_tokens} out`,
    step.usage?.calls && cost(step.usage),
    step.waiting && 'awaiting approval',
    decisions[step.approval?.decision],
    step.ahead && 'run before the model had to ask',
    step.handed_back && 'handed the message back');
  const failed = step.error && step.approval?.decision !== 'no';
  return html`${names[step.kind]} <span class="faint">${remarks}</span> ${failed && html`<span class="bad">failed</span>`}`;
}

function Step({row: {step, depth, isLater, call}, path, total}) {
  const [open, setOpen] = useState(false);
  const bar = {marginLeft: `${Math.min(99, 100 * step.start_ms / total)}%`, width: `${100 * step.ms / total}%`};
  const facts = [
    ...routeFacts(step.route ?? {}),
    ['Decided by', step.approval?.by],
    ['Error', step.error],
    ['Arguments', step.input && indented(step.input)],
    ['Result', step.output && html`<${Preformatted} text=${step.output} />`],
  ];
  return html`
    <details class=${`step ${step.kind}`} onToggle=${event => setOpen(event.target.open)}>
      <summary>
        <span class="title" style=${{paddingLeft: `${depth}rem`}}><${Title} step=${step} /></span>
        <span class="track">${!isLater && html`<span class="bar" style=${bar} />`}</span>
        <span class="faint">${duration(step.ms)}</span>
      </summary>
      ${open && html`<${Facts} pairs=${facts} />`}
      ${open && call > 0 && html`<${Request} path=${`${path}/calls/${call}`} />`}
    </details>`;
}

export function Steps({record, path}) {
  return rowsOf(record.steps).map(row => html`<${Step} row=${row} path=${path} total=${record.total_ms} />`);
}
