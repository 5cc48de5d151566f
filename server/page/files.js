import {act, button, el, faint, fill} from './dom.js';

// These are the server's limits, checked here so that nobody waits for an upload that would be refused.
const mostFiles = 10;
const mostBytes = 20 * 2 ** 20;

// Attachments holds the files that wait to go with the next message.
export class Attachments {
  files = [];
  list = el('div', {className: 'row attachments', id: 'attachments'});
  picker = el('input', {type: 'file', id: 'files', multiple: true, hidden: true});
  button = button('Attach', async () => this.picker.click(), 'quiet');

  constructor() {
    this.picker.onchange = act(async () => {
      const chosen = [...this.picker.files];
      this.picker.value = '';
      this.add(chosen);
    });
  }

  // acceptFrom takes the files that are dropped on a node, or pasted in it. Text is left to the browser.
  acceptFrom(node) {
    const take = (event, transfer) => transfer.files.length > 0 && act(async () => this.add([...transfer.files]))(event);
    node.addEventListener('dragover', event => event.dataTransfer.types.includes('Files') && event.preventDefault());
    node.addEventListener('drop', event => take(event, event.dataTransfer));
    // A word processor's clipboard has a picture of the text beside the text.
    node.addEventListener('paste', event => event.clipboardData.types.includes('text/plain') || take(event, event.clipboardData));
  }

  add(files) {
    const large = files.find(file => file.size > mostBytes);
    if (large) throw new Error(`${large.name} cannot be attached: it is over the limit of 20 MiB`);
    if (this.files.length + files.length > mostFiles) throw new Error(`a message may have ${mostFiles} files at most`);
    this.show([...this.files, ...files]);
  }

  show(files) {
    this.files = files;
    fill(this.list, files.map(file => {
      const remove = button(`${file.name} ×`, async () => this.show(this.files.filter(other => other !== file)));
      remove.ariaLabel = `Remove ${file.name}`;
      return remove;
    }));
  }
}

// partOf reads a file as a part of a Genkit message.
export function partOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({media: {url: reader.result}, metadata: {name: file.name}});
    reader.onerror = () => reject(new Error(`${file.name} cannot be read`));
    reader.readAsDataURL(file);
  });
}

export function attachedView(files = []) {
  return files.length > 0 && el('p', {className: 'attached'}, faint(`Attached: ${files.map(file => file.name).join(', ')}`));
}

export function sourcesView(sources = []) {
  const describe = source => [source.file, source.page ? `page ${source.page}` : source.heading].filter(Boolean).join(' › ');
  return sources.length > 0 && el('p', {className: 'sources'}, faint(`Sources: ${sources.map(describe).join('; ')}`));
}
