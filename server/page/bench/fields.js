// The bench's editors.
import {html, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {post} from '../shared/api.js';
import {dataURLOf} from '../shared/files.js';
import {count} from '../shared/format.js';
import {Agent, Alert, Preformatted, useAction} from '../shared/widgets.js';
import {casesField, edit, isEdited, isInConflict, keepMine, newExamples, savedText, setExamples, takeSaved, team, textOf} from './state.js';

function Conflict({field}) {
  return html`
    <div class="conflict" role="alert">
      <p>This has been changed elsewhere since you began to edit it. The file now has:</p>
      <${Preformatted} text=${savedText(field) || '(nothing)'} />
      <div class="row">
        <button type="button" class="keep-mine" onClick=${() => keepMine(field)}>Keep my text</button>
        <button type="button" class="take-saved" onClick=${() => takeSaved(field)}>Take the file’s</button>
      </div>
    </div>`;
}

export function Field({field, label, ...attributes}) {
  return html`
    <label class="field">
      <span>${label} ${isEdited(field) && html`<span class="faint">edited</span>`}</span>
      <textarea name=${field.trim()} rows="2" dir="auto" value=${textOf(field)} onInput=${event => edit(field, event.target.value)} ...${attributes} />
    </label>
    ${isInConflict(field) && html`<${Conflict} field=${field} />`}`;
}

const caseLines = () => textOf(casesField).split('\n').filter(line => line.trim());
const addCases = lines => edit(casesField, [...caseLines(), ...lines].map(line => `${line}\n`).join(''));

export const addExample = (input, agent) => setExamples([...newExamples.value, {input, agent}]);

export function Cases() {
  const load = useAction(async ({target}) => {
    const [file] = target.files;
    target.value = '';
    const data = (await dataURLOf(file)).replace(/^data:(.*,)?/, '');
    const {cases} = await post('api/cases', {name: file.name, data});
    const known = new Set(caseLines());
    addCases(cases.split('\n').filter(line => line && !known.has(line)));
  });
  const label = `Cases to measure with, one a line (${caseLines().length})`;
  return html`
    <${Field} field=${casesField} label=${label} id="cases" rows="6" wrap="off" spellcheck=${false} placeholder='{"input": "I was charged twice", "agent": "billing"}' />
    <label class="field">Add those in a file of JSON Lines, JSON or CSV <input id="cases-file" type="file" onChange=${load.run} /></label>
    <${Alert} error=${load.error} />`;
}

export function NewMessage() {
  const [input, setInput] = useState('');
  const [agent, setAgent] = useState(me.value.agents[0].name);
  const add = event => {
    event.preventDefault();
    if (event.submitter?.value === 'example') addExample(input, agent);
    else addCases([JSON.stringify({input, agent})]);
    setInput('');
  };
  return html`
    <form class="row new-message" onSubmit=${add}>
      <label class="field">A message <input id="new-input" dir="auto" required pattern=".*\\S.*" value=${input} onInput=${event => setInput(event.target.value)} /></label>
      <select id="new-agent" aria-label="The agent that should answer it" value=${agent} onChange=${event => setAgent(event.target.value)}>
        ${me.value.agents.map(({name}) => html`<option value=${name}>${name}</option>`)}
      </select>
      <button id="add-case" value="case">Add as a case</button>
      <button id="add-example" value="example">Add as an example</button>
    </form>`;
}

export function NewExamples() {
  const row = example => html`
    <li>
      ${example.input} → <${Agent} name=${[example.agent].flat().join(' + ')} />
      <button class="quiet" aria-label=${`Remove ${example.input}`} onClick=${() => setExamples(newExamples.value.filter(other => other !== example))}>Remove</button>
    </li>`;
  return html`
    <p class="faint">The router learns from ${count(team.value.examples, 'saved example')}${newExamples.value.length > 0 ? ', and from these:' : '.'}</p>
    <ul id="new-examples">${newExamples.value.map(row)}</ul>`;
}
