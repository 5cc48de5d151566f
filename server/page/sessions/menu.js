// Renaming, exporting and deleting a session.
import {html, useEffect, useRef, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {download, post, sessionPath} from '../shared/api.js';
import {saveFile} from '../shared/files.js';
import {Alert, Button, useAction} from '../shared/widgets.js';
import {noteSessionsChanged} from './recent.js';

function Rename({session, onDone}) {
  const [title, setTitle] = useState(session.title);
  const submit = useAction(async () => {
    await post(`${sessionPath(session.id)}/title`, {title});
    onDone();
  });
  return html`
    <form class="row" onSubmit=${submit.run}>
      <label class="field">Title <input class="title" dir="auto" required maxlength="200" value=${title} onInput=${event => setTitle(event.target.value)} /></label>
      <button>Rename</button>
      <${Alert} error=${submit.error} />
    </form>`;
}

function Export({session}) {
  const as = (format, extension) => async () => {
    const name = (session.title || session.id).replace(/[^\p{L}\p{N}]+/gu, ' ').trim().slice(0, 60) || 'session';
    saveFile(`${name}.${extension}`, await download(`${sessionPath(session.id)}/export?format=${format}`));
  };
  return html`
    <div class="row">
      Export as
      <${Button} class="export-markdown" action=${as('markdown', 'md')}>Markdown<//>
      <${Button} class="export-jsonl" action=${as('jsonl', 'jsonl')}>JSON Lines<//>
      ${me.value.operator && html`<${Button} action=${as('whole', 'json')}>All that is kept<//>`}
    </div>`;
}

function Delete({session, onDone}) {
  const [asked, setAsked] = useState(false);
  const remove = async () => {
    await post(`${sessionPath(session.id)}/delete`);
    onDone();
  };
  return html`
    <div class="row">
      <button class="delete" aria-expanded=${asked} onClick=${() => setAsked(!asked)}>${asked ? 'Keep it' : 'Delete…'}</button>
      ${asked && html`<${Button} class="danger" action=${remove}>Delete for good<//>`}
    </div>`;
}

function SessionDialog({session, onClose, onRenamed, onDeleted}) {
  const dialog = useRef();
  useEffect(() => dialog.current.showModal(), []);
  const then = tell => () => {
    dialog.current?.close();
    noteSessionsChanged();
    tell?.();
  };
  return html`
    <dialog ref=${dialog} aria-label="The session" onClose=${onClose}>
      <${Rename} session=${session} onDone=${then(onRenamed)} />
      <${Export} session=${session} />
      <${Delete} session=${session} onDone=${then(onDeleted)} />
      <form method="dialog" class="row"><span class="spacer" /><button>Close</button></form>
    </dialog>`;
}

export function SessionMenu(properties) {
  const [open, setOpen] = useState(false);
  return html`
    <button class="quiet manage" aria-label=${`Rename, export or delete ${properties.session.title}`} onClick=${() => setOpen(true)}>Manage</button>
    ${open && html`<${SessionDialog} ...${properties} onClose=${() => setOpen(false)} />`}`;
}
