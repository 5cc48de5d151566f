import {api} from './api.js';
import {why} from './chat.js';
import {act, agent, cost, count, duration, el, faint, fill, percent} from './dom.js';
import {attachedView, sourcesView} from './files.js';

const text = content => el('pre', {tabIndex: 0}, content);
const json = value => text(JSON.stringify(value, null, 2));

function routeView(route) {
  const others = route.runners_up?.map(s => `${s.agent} ${percent(s.confidence)}`).join(', ');
  return [['Chosen by', why(route)], ['Reason', route.reason], ['Handed back by', route.handed_back?.join(', ')], ['Runners-up', others], ['Team version', route.team?.slice(0, 8)]];
}

const facts = pairs => el('dl', {}, pairs.filter(([, value]) => value).map(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));

function blockView(block) {
  const calls = block.message?.content.map(part => part.text ?? (part.toolRequest ? `${part.toolRequest.name} ${JSON.stringify(part.toolRequest.input)}` : ''));
  const label = [block.role, block.mark + (block.turn ? ` ${block.turn}` : ''), block.tool].filter(Boolean).join(' · ');
  return el('div', {className: `block ${block.mark.split(' ')[0]}`}, faint(label), text(calls?.join('\n') ?? block.text ?? '(not stored)'),
    block.images?.map(src => el('img', {src, alt: 'An image that the model was shown'})));
}

function requestView(request) {
  return [
    request.blocks.map(blockView),
    el('details', {}, el('summary', {}, `Exactly as sent, with ${count(request.tools?.length ?? 0, 'tool')}`), json({...request, blocks: undefined})),
  ];
}

function titleOf(step) {
  const tokens = step.usage?.input_tokens && faint(` ${step.usage.input_tokens} in, ${step.usage.output_tokens} out`);
  const mark = step.waiting ? 'awaiting approval' : step.approval ? `approval: ${step.approval.decision ?? 'none'}` : step.ahead && 'run before the model had to ask';
  return [{
    route: step.name === 'local' ? 'local router' : 'routing', agent: agent(step.agent ?? step.name ?? ''), model: ['model ', el('code', {}, step.name)],
    tool: ['tool ', el('code', {}, step.name)], summary: step.name === 'later' ? 'summary up to here, written later' : 'summary',
  }[step.kind], tokens, mark && faint(` ${mark}`), step.error && el('span', {className: 'bad'}, ' failed')];
}

export async function turnView(me, session, n) {
  const path = `sessions/${session}/turns/${n}`, r = await api(path), rows = [];
  let calls = 0;
  const add = (step, depth, later) => {
    const call = step.kind === 'model' && ++calls, request = el('div'), bar = el('span', {className: `bar ${step.kind}`});
    bar.style.marginLeft = `${Math.min(99, 100 * step.start_ms / r.total_ms)}%`;
    bar.style.width = `${100 * step.ms / r.total_ms}%`;
    const title = el('span', {className: 'title'}, titleOf(step));
    title.style.paddingLeft = `${depth}rem`;
    const row = el('details', {className: `step ${step.kind}`},
      el('summary', {}, title, el('span', {className: 'track'}, !later && bar), faint(duration(step.ms))),
      facts([...(step.route ? routeView(step.route) : []), ['Decided by', step.approval?.by], ['Error', step.error],
        ['Arguments', step.input && json(step.input)], ['Result', step.output && text(step.output)]]), request);
    if (call) row.ontoggle = act(async () => request.firstChild ?? fill(request, requestView(await api(`${path}/calls/${call}`))));
    rows.push(row);
    for (const inner of step.steps ?? []) add(inner, depth + 1, later);
  };
  for (const step of r.steps ?? []) add(step, 0, step.name === 'later');
  const u = r.usage;
  return [
    el('a', {href: `#/chat/${session}/${n}`}, '← The conversation'), el('h2', {}, `Turn ${n}`), el('p', {className: 'said'}, r.input.slice(0, 2000)),
    attachedView(r.attachments), sourcesView(r.sources),
    facts([['Answered by', r.agents.map(name => [agent(name), ' '])], ...routeView(r.route), ['Status', r.status !== 'ok' && (r.error ?? r.status)],
      ['Cost', `${cost(u)}: ${count(u.calls, 'call')}, ${u.input_tokens} tokens in and ${u.output_tokens} out`],
      ['Time', `${duration(r.first_token_ms)} to the first token, ${duration(r.total_ms)} in all`]]),
    el('h2', {}, 'Steps'), faint(rows.length ? 'Open a model call to see its request, or a tool call to see its result.' : 'This turn was imported, and has none.'), rows,
  ];
}
