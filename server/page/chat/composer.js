// The form in which a user writes.
import {html, useEffect, useRef, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {Alert, Button, useAction} from '../shared/widgets.js';

// useDroppedFiles takes the files that are dropped or pasted anywhere on the page. Text is left to the browser.
function useDroppedFiles(take) {
  useEffect(() => {
    const from = (event, transfer) => {
      if (transfer.files.length === 0) return;
      event.preventDefault();
      take([...transfer.files]);
    };
    const listening = new AbortController();
    const listen = (type, listener) => document.addEventListener(type, listener, {signal: listening.signal});
    listen('dragover', event => event.dataTransfer.types.includes('Files') && event.preventDefault());
    listen('drop', event => from(event, event.dataTransfer));
    // A word processor's clipboard has a picture of the text beside the text.
    listen('paste', event => event.clipboardData.types.includes('text/plain') || from(event, event.clipboardData));
    return () => listening.abort();
  });
}

function Attachments({draft}) {
  const chip = file => html`<button type="button" class="chip" aria-label=${`Remove ${file.name}`} onClick=${() => draft.detach(file)}>${file.name} ×</button>`;
  return draft.files.value.length > 0 && html`<div id="attachments" class="row">${draft.files.value.map(chip)}</div>`;
}

// Send and Stop are two buttons in fixed places, so the second click of a double click cannot land on Stop.
export function Composer({conversation, draft, send}) {
  const [agent, setAgent] = useState('');
  const [refusal, setRefusal] = useState(null);
  const input = useRef();
  const picker = useRef();
  const running = conversation.running.value !== null;
  const submit = useAction(async () => {
    if (running || draft.isEmpty) return;
    setRefusal(null);
    input.current.focus();
    await send(agent);
  });
  const attach = files => {
    try {
      draft.attach(files);
      setRefusal(null);
    } catch (error) {
      setRefusal(error);
    }
  };
  const pick = event => {
    attach([...event.target.files]);
    event.target.value = '';
  };
  const press = event => {
    if (event.key === 'Escape' && running) conversation.stop().catch(setRefusal);
    if (event.key === 'Enter' && !event.shiftKey && !event.isComposing) submit.run(event);
  };
  useDroppedFiles(attach);
  useEffect(() => input.current.focus({preventScroll: true}), []);
  return html`
    <form class="composer" onSubmit=${submit.run}>
      <${Alert} error=${refusal ?? submit.error} />
      <${Attachments} draft=${draft} />
      <textarea id="message" ref=${input} rows="2" dir="auto" placeholder="Message" aria-label="Message"
        value=${draft.text.value} onInput=${event => draft.type(event.target.value)} onKeyDown=${press} />
      <div class="row">
        <button type="button" class="quiet" onClick=${() => picker.current.click()}>Attach</button>
        <input id="files" ref=${picker} type="file" multiple hidden onChange=${pick} />
        <select aria-label="Who answers" value=${agent} onChange=${event => setAgent(event.target.value)}>
          <option value="">Any agent</option>
          ${me.value.agents.map(({name}) => html`<option value=${name}>${name}</option>`)}
        </select>
        <span class="spacer" />
        ${running && html`<${Button} id="stop" action=${() => conversation.stop()}>Stop<//>`}
        <button id="send" class="main" aria-disabled=${running || submit.busy}>Send</button>
      </div>
    </form>`;
}

// ReplyForm lets an operator answer in a session that a person has.
export function ReplyForm({conversation, draft}) {
  const send = release => () => draft.send(({text}) => conversation.reply(text, release));
  const submit = useAction(send(false));
  return html`
    <form class="composer reply" onSubmit=${submit.run}>
      <${Alert} error=${submit.error} />
      <textarea id="reply" rows="2" dir="auto" placeholder="Reply as a person" aria-label="Reply as a person"
        value=${draft.text.value} onInput=${event => draft.type(event.target.value)} />
      <div class="row">
        <span class="spacer" />
        <${Button} class="release" action=${send(true)}>Release to the team<//>
        <button id="send-reply" class="main">Reply</button>
      </div>
    </form>`;
}
