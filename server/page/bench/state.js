// The routing bench's state: the team as it is saved, the edits to it, and the last run. The tab keeps the last two through a reload.
import {batch, computed, signal} from '../lib/view.js';
import {identify, me} from '../shared/account.js';
import {events, get, post} from '../shared/api.js';
import {tabStorage} from '../shared/storage.js';

// A field is named by its kind and its path, as in "descriptions billing/refunds". The cases are one field.
export const casesField = 'cases ';
export const fieldName = (kind, path) => `${kind} ${path}`;

function kept(name, empty) {
  const state = signal(tabStorage.get(name) ?? empty);
  state.subscribe(value => tabStorage.set(name, value));
  me.subscribe(user => {
    if (user === null && tabStorage.get(name) === null) state.value = empty; // signing out has cleared the storage
  });
  return state;
}

export const team = signal(null);
// edits has {text, base} for each field that differs, where base is the saved text that the edit began from.
const edits = kept('edits', {});
export const newExamples = kept('examples', []);
// lastRun has a result, and the fingerprint of what it was run on.
export const lastRun = kept('run', null);
// progress is {done, total} while a run is under way.
export const progress = signal(null);
export const runFault = signal(null);
// justSaved is set by a save, until the next edit or change to the files.
export const justSaved = signal(false);

let stopper = null;
let reads = 0;

const split = field => [field.slice(0, field.indexOf(' ')), field.slice(field.indexOf(' ') + 1)];

export function savedText(field) {
  const [kind, path] = split(field);
  return kind === 'cases' ? team.value.cases : team.value[kind][path];
}

export const textOf = field => edits.value[field]?.text ?? savedText(field);
export const isEdited = field => field in edits.value;
export const isInConflict = field => isEdited(field) && edits.value[field].base !== savedText(field);
export const hasEdits = computed(() => Object.keys(edits.value).length + newExamples.value.length > 0);

export function edit(field, text, base = edits.value[field]?.base ?? savedText(field)) {
  const {[field]: _, ...others} = edits.value;
  justSaved.value = false;
  edits.value = text === savedText(field) ? others : {...others, [field]: {text, base}};
}

export const keepMine = field => edit(field, textOf(field), savedText(field));
export const takeSaved = field => edit(field, savedText(field));

export function setExamples(examples) {
  justSaved.value = false;
  newExamples.value = examples;
}

export function discardEdits() {
  edits.value = {};
  setExamples([]);
}

// wordingOf writes one side of the edits as the server takes it.
function wordingOf(side) {
  const wording = {prompts: {}, descriptions: {}};
  for (const [field, change] of Object.entries(edits.value)) {
    const [kind, path] = split(field);
    if (kind === 'cases') wording.cases = change[side];
    else wording[kind][path] = change[side];
  }
  return wording;
}

const request = () => ({...wordingOf('text'), examples: newExamples.value});

// A result holds for as long as this stays the same.
export const fingerprint = computed(() => JSON.stringify([team.value, request()]));

// show takes the team as the server has it. An edit that the files now hold is none, and nor is one of an agent that has gone.
function show(saved) {
  if (JSON.stringify(saved) === JSON.stringify(team.value)) return;
  team.value = saved;
  justSaved.value = false;
  const stands = ([field, {text}]) => ![undefined, text, text.trim()].includes(savedText(field));
  edits.value = Object.fromEntries(Object.entries(edits.value).filter(stands));
  identify(); // the agents may have changed
}

export async function refresh() {
  const mine = ++reads;
  const saved = await get('api/team');
  if (mine === reads) batch(() => show(saved));
}

export async function save() {
  const sent = edits.value;
  const examples = newExamples.value;
  const saved = await post('api/team', {...request(), base: wordingOf('base')}).catch(async error => {
    if (error.status === 409) await refresh();
    throw error;
  });
  reads++;
  batch(() => {
    // What was typed during the save is an edit of the text that has just been saved.
    const later = Object.entries(edits.value).filter(([field, {text}]) => text !== sent[field]?.text);
    edits.value = {};
    show(saved);
    for (const [field, {text, base}] of later) edit(field, text, field in sent ? savedText(field) : base);
    newExamples.value = newExamples.value.filter(example => !examples.includes(example));
    justSaved.value = !hasEdits.value;
  });
}

// run goes on while another view is shown.
export async function run() {
  if (progress.value) return;
  stopper = new AbortController();
  progress.value = {done: 0, total: 0};
  runFault.value = null;
  try {
    await refresh();
    const ranOn = fingerprint.value;
    let result;
    for await (const event of events('api/bench?stream', {body: request(), signal: stopper.signal})) {
      result = event.result;
      if (!result) progress.value = {done: Math.max(event.done, progress.value.done), total: event.total};
    }
    if (!result) throw new Error('the run broke off');
    lastRun.value = {result, fingerprint: ranOn};
  } catch (error) {
    runFault.value = error.name === 'AbortError' ? new Error('the run was stopped') : error;
  }
  progress.value = null;
}

export const stop = () => stopper.abort();
