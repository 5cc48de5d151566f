// A message that has not been sent. Its text outlasts a reload, and its files a change of view.
import {signal} from '../lib/view.js';
import {me} from '../shared/account.js';
import {dataURLOf} from '../shared/files.js';
import {browserStorage} from '../shared/storage.js';

// These are the server's limits, checked here so that nobody waits for an upload that would be refused.
const mostFiles = 10;
const mostBytes = 20 * 2 ** 20;

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

class Draft {
  files = signal([]);
  // key is the same for as long as the draft is, so sending it again after a lost answer takes no second turn.
  key = newKey();

  constructor(name) {
    this.name = name;
    this.text = signal(browserStorage.get(name) ?? '');
  }

  get isEmpty() {
    return !this.text.value.trim() && this.files.value.length === 0;
  }

  type(text) {
    this.key = newKey();
    this.text.value = text;
    browserStorage.set(this.name, text || null);
  }

  attach(files) {
    const large = files.find(file => file.size > mostBytes);
    if (large) throw new Error(`${large.name} cannot be attached: it is over the limit of 20 MiB`);
    if (this.files.value.length + files.length > mostFiles) throw new Error(`a message may have ${mostFiles} files at most`);
    this.key = newKey();
    this.files.value = [...this.files.value, ...files];
  }

  detach(file) {
    this.key = newKey();
    this.files.value = this.files.value.filter(other => other !== file);
  }

  // send passes the draft to deliver, and removes it only when that has succeeded. What is typed meanwhile stays.
  async send(deliver) {
    const text = this.text.value;
    const sent = this.files.value;
    const key = this.key;
    const files = await Promise.all(sent.map(async file => ({media: {url: await dataURLOf(file)}, metadata: {name: file.name}})));
    await deliver({text, files}, key);
    this.files.value = this.files.value.filter(file => !sent.includes(file));
    this.type(this.text.value.startsWith(text) ? this.text.value.slice(text.length).trimStart() : this.text.value);
  }

  // moveTo hands what is left to another draft, when a new chat has become a session.
  moveTo(other) {
    other.type(this.text.value);
    other.files.value = this.files.value;
    this.files.value = [];
    this.type('');
  }
}

const drafts = new Map();
me.subscribe(user => user === null && drafts.clear());

// draftFor returns the user's draft for a place, such as a session.
export function draftFor(place) {
  const name = `draft ${me.value.user} ${place}`;
  if (!drafts.has(name)) drafts.set(name, new Draft(name));
  return drafts.get(name);
}
