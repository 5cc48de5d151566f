// What a run has found: a matrix for the saved team and one for the edit, and the cases behind each number.
import {html, useState} from '../lib/view.js';
import {count, percent} from '../shared/format.js';
import {Agent} from '../shared/widgets.js';
import {addExample} from './fields.js';
import {newExamples} from './state.js';

const aPage = 100;

// Several agents together, and a whole team, each get a row or a column of their own.
const labelOf = agents => [agents].flat().toSorted().join(' + ');
const labelsIn = (rows, pick) => [...new Set(rows.map(pick))].sort();

function Matrix({title, rows, side, columns, choose}) {
  const byCell = Map.groupBy(rows, row => `${row.expected}\n${labelOf(row[side].agents)}`);
  const right = rows.filter(row => row[side].right).length;
  const cell = (expected, chosen) => {
    const cases = byCell.get(`${expected}\n${chosen}`);
    if (!cases) return html`<td class="faint">·</td>`;
    const words = `for ${expected} that went to ${chosen}`;
    const show = () => choose({title: `${title}: cases ${words}`, test: row => cases.some(({at}) => at === row.at)});
    return html`<td><button class=${cases[0][side].right ? 'cell hit' : 'cell miss'} aria-label=${`${count(cases.length, 'case')} ${words}`} onClick=${show}>${cases.length}</button></td>`;
  };
  const matrixRow = expected => html`<tr><th scope="row"><${Agent} name=${expected} /></th>${columns.map(chosen => cell(expected, chosen))}</tr>`;
  return html`
    <section class=${`matrix ${side}`}>
      <h3>${title}: ${percent(right / rows.length)} right (${right} of ${rows.length})</h3>
      <div class="scroll" tabindex="0">
        <table aria-label=${title}>
          <thead><tr><th class="faint">expected ↓ went to →</th>${columns.map(name => html`<th scope="col"><${Agent} name=${name} /></th>`)}</tr></thead>
          <tbody>${labelsIn(rows, row => row.expected).map(matrixRow)}</tbody>
        </table>
      </div>
    </section>`;
}

function Verdict({result}) {
  const deciders = {local: 'local router', model: 'routing model', fallback: 'default agent'};
  return html`<span class=${result.right ? 'good' : 'bad'}>${result.right ? '✓' : '✕'} ${labelOf(result.agents)}</span> <span class="faint">${deciders[result.by]}</span>`;
}

function CaseTable({rows, edited}) {
  const [shown, setShown] = useState(aPage);
  const canTeach = ({after}) => !after.right && !after.last && !after.trained && !newExamples.value.some(example => example.input === after.input);
  const caseRow = row => html`
    <tr key=${row.at}>
      <td dir="auto">
        ${row.after.input.slice(0, 300)} ${row.after.trained && html`<span class="faint">also an example</span>`}
        ${canTeach(row) && html`<button class="quiet teach" onClick=${() => addExample(row.after.input, row.after.expected)}>Add as an example</button>`}
      </td>
      <td>${row.expected}</td>
      ${edited && html`<td><${Verdict} result=${row.before} /></td>`}
      <td><${Verdict} result=${row.after} /></td>
    </tr>`;
  return html`
    <div class="scroll" tabindex="0">
      <table class="cases">
        <thead><tr><th>Message</th><th>Expected</th>${edited && html`<th>Before</th>`}<th>${edited ? 'After' : 'Went to'}</th></tr></thead>
        <tbody>${rows.slice(0, shown).map(caseRow)}</tbody>
      </table>
    </div>
    ${rows.length > shown && html`<p><button onClick=${() => setShown(shown + aPage)}>Show more</button></p>`}`;
}

const filters = [
  {title: 'All', test: () => true},
  {title: 'Wrong', test: row => !row.after.right},
  {title: 'Moved', test: row => labelOf(row.before.agents) !== labelOf(row.after.agents)},
];

export function Results({result: {before, after, edited, fixed, broken, within_noise: withinNoise}}) {
  const [filter, setFilter] = useState(filters[0]);
  const rows = after.results.map((result, at) => ({at, expected: labelOf(result.expected), before: before.results[at], after: result}));
  const columns = labelsIn([...before.results, ...after.results], result => labelOf(result.agents));
  const local = after.results.filter(result => result.by === 'local').length;
  const filterButton = each => html`<button aria-pressed=${each === filter} onClick=${() => setFilter(each)}>${each.title} (${rows.filter(each.test).length})</button>`;
  return html`
    ${edited && html`<p id="verdict">Your edit fixes ${count(fixed, 'case')} and breaks ${broken}.${withinNoise && fixed !== broken && ' That could well be luck.'}</p>`}
    <p class="faint">
      The local router decided ${local} of ${rows.length}, and only the routing model reads the prompt.
      ${after.trained > 0 && ` Examples are among the cases (${after.trained}), which flatters the result; usher eval routes those unseen.`}
    </p>
    <div class="matrices">
      <${Matrix} title=${edited ? 'Before' : 'As saved'} rows=${rows} side="before" columns=${columns} choose=${setFilter} />
      ${edited && html`<${Matrix} title="After" rows=${rows} side="after" columns=${columns} choose=${setFilter} />`}
    </div>
    <div class="row filters" role="group" aria-label="Which cases">${filters.slice(0, edited ? 3 : 2).map(filterButton)}</div>
    ${!filters.includes(filter) && html`<h3 id="chosen" role="status">${filter.title}</h3>`}
    <${CaseTable} key=${filter.title} rows=${rows.filter(filter.test)} edited=${edited} />`;
}
