// The routing bench: edit the team's wording, run cases on it, and save.
import {html, useState} from '../lib/view.js';
import {Agent, Alert, Button, useLoaded, useRepeated, useTitle} from '../shared/widgets.js';
import {Cases, Field, NewExamples, NewMessage} from './fields.js';
import {Results} from './results.js';
import {discardEdits, fieldName, fingerprint, hasEdits, justSaved, lastRun, progress, refresh, run, runFault, save, stop, team} from './state.js';

function Wording() {
  const {prompts, descriptions, default_prompt: defaultPrompt} = team.value;
  const prompt = path => html`
    <${Field} key=${path} field=${fieldName('prompts', path)} label=${path ? `Routing prompt of ${path}` : 'Routing prompt'} placeholder=${defaultPrompt} />`;
  const description = path => html`<${Field} key=${path} field=${fieldName('descriptions', path)} label=${html`<${Agent} name=${path} />`} />`;
  return html`<div>${Object.keys(prompts).map(prompt)}</div><div>${Object.keys(descriptions).map(description)}</div>`;
}

function Progress() {
  const {done, total} = progress.value;
  return html`
    <button id="stop" onClick=${stop}>Stop</button>
    <progress aria-label="Cases routed" max=${total || 1} value=${done} />
    <span id="progress" role="status">${total ? `Routed ${done} of ${total}` : 'Starting…'}</span>`;
}

function Controls() {
  const state = hasEdits.value ? 'You have edits that are not saved.' : justSaved.value ? 'Saved to the team’s files.' : '';
  return html`
    <div class="row controls">
      <button id="run" class="main" aria-disabled=${progress.value !== null} onClick=${run}>Run the cases</button>
      ${team.value.saves ? html`<${Button} id="save" action=${save}>Save<//>` : html`<span class="faint">Saving needs usher ui with --team.</span>`}
      ${hasEdits.value && html`<button id="discard" class="quiet" onClick=${discardEdits}>Discard my edits</button>`}
      ${progress.value && html`<${Progress} />`}
      <span id="saved" class="faint" role="status">${state}</span>
      <${Alert} error=${runFault.value} />
    </div>`;
}

function LastRun() {
  const isOutdated = lastRun.value.fingerprint !== fingerprint.value;
  return html`
    <h2>Results</h2>
    ${isOutdated && html`<p id="outdated" class="notice" role="status">The team or the cases have changed since this run. Run them again.</p>`}
    <div id="results" class=${isOutdated ? 'outdated' : ''}><${Results} key=${lastRun.value.fingerprint} result=${lastRun.value.result} /></div>`;
}

export function BenchView() {
  // The files may be edited by hand, or from another tab, at any time.
  const [looks, setLooks] = useState(0);
  const {error} = useLoaded(refresh, [looks]);
  useRepeated(() => setLooks(looks + 1), 2000);
  useTitle('Routing');
  if (!team.value) return html`<${Alert} error=${error} />`;
  return html`
    <h2>Routing bench</h2>
    <p class="faint">Edit the wording, run the cases, and compare. “After” is how your chat will route once the edit is saved. No specialist runs.</p>
    ${team.value.fault && html`<p id="fault" class="alert" role="alert">The team’s files have a fault, so this is the last team that loaded: ${team.value.fault}</p>`}
    <${Wording} />
    <h2>Cases and examples</h2>
    <${Cases} />
    <${NewMessage} />
    <${NewExamples} />
    <${Controls} />
    ${lastRun.value && html`<${LastRun} />`}`;
}
