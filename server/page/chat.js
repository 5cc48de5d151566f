import {api, takeTurn} from './api.js';
import {act, agent, button, el, faint, fill, percent} from './dom.js';
import {attachedView, Attachments, partOf, sourcesView} from './files.js';
import {replyForm} from './handoff.js';
import {markdown} from './markdown.js';

export function why(route = {}) {
  return {
    local: `local router, ${percent(route.confidence)}`, model: 'the routing model', fallback: 'the default agent',
    user: route.corrected ? 'your correction' : 'your choice',
  }[route.by] ?? '';
}

function answerView(name, route, text) {
  const calls = el('div', {className: 'calls faint'}), body = el('div', {className: 'answer'}, markdown(text));
  return {calls, body, text, node: el('div', {}, el('div', {}, agent(name || 'assistant'), ' ', faint(why(route))), calls, body)};
}

const callLine = step => el('div', {}, `→ ${step.name} ${JSON.stringify(step.input ?? {}).slice(0, 160)}`);

// handovers lists the steps that each gave one of a turn's answers.
const handovers = (steps = []) => steps.filter(s => !s.handed_back).flatMap(s => handovers(s.steps).length ? handovers(s.steps) : s.kind === 'agent' ? [s] : []);

function diffView(diff) {
  return el('pre', {tabIndex: 0}, diff.split(/(?<=\n)/).map(line => el('span', {className: {'+': 'good', '-': 'bad'}[line[0]] ?? ''}, line)));
}

class Chat {
  log = el('div', {className: 'log', role: 'log'});
  input = el('textarea', {id: 'message', rows: 2, placeholder: 'Message', 'aria-label': 'Message', autofocus: true});
  send = el('button', {className: 'main', id: 'send'}, 'Send');
  attachments = new Attachments();

  constructor(me, id) {
    Object.assign(this, {me, id});
    this.to = el('select', {'aria-label': 'Who answers'}, el('option', {value: ''}, 'Any agent'), me.agents.map(a => el('option', {}, a.name)));
    const say = act(() => this.say());
    this.form = el('form', {className: 'composer', onsubmit: event => this.running ? this.stop(event) : say(event)},
      this.attachments.list, this.input, this.attachments.button, this.attachments.picker, this.to, this.send);
    this.replyForm = replyForm(() => this.id, () => this.settle());
    this.attachments.acceptFrom(this.form);
    this.attachments.acceptFrom(this.log);
    this.input.onkeydown = event => {
      if (event.key === 'Escape') this.running?.abort();
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (!this.running) this.form.requestSubmit();
    };
  }

  stop(event) {
    event.preventDefault();
    this.running.abort();
  }

  async load(through, found) {
    const session = await api(`sessions/${this.id}?through=${through ?? ''}`), records = session.records ?? [];
    const page = (label, n) => button(label, () => this.load(n), 'quiet'), last = records.at(-1)?.turn ?? 0;
    this.form.hidden = session.user !== this.me.user; // an operator reads and approves, and does not speak for a user
    fill(this.log, records[0]?.turn > 1 && page('Earlier turns', records[0].turn - 1),
      records.map(r => this.turnView(r, r.turn === found)), last < session.turns && page('Later turns', last + 50));
    const handedOff = session.status === 'handed_off';
    this.replyForm.hidden = !handedOff || !this.me.operator;
    clearTimeout(this.watching);
    if (handedOff && last === session.turns) this.watch(last);
  }

  // watch shows the other side's messages as they come, while a person has the session. Shown is the last turn in view.
  watch(shown) {
    const look = async () => {
      if (!this.log.isConnected) return;
      const session = await api(`sessions/${this.id}?through=1`).catch(() => null); // it may answer the next time
      if (!session || session.turns === shown || this.running) return this.watch(shown);
      await this.load().catch(() => this.watch(shown));
      this.follow();
    };
    clearTimeout(this.watching);
    this.watching = setTimeout(look, 1500);
  }

  welcome() {
    fill(this.log, el('div', {className: 'welcome'}, el('h2', {}, 'Ask anything. One of these will answer:'),
      el('dl', {}, this.me.agents.filter(a => !a.team).map(a => [el('dt', {}, agent(a.name)), el('dd', {}, a.description)]))));
  }

  turnView(r, found) {
    const steps = handovers(r.steps);
    const passedOn = r.status === 'handed_off' && r.input && !r.text;
    const answers = (passedOn ? [] : r.answers ?? []).map((a, i) => {
      const view = answerView(a.agent, steps[i]?.route ?? (i ? {} : r.route), a.text);
      if (r.output && a.text) fill(view.body, el('pre', {tabIndex: 0}, a.text));
      fill(view.calls, steps[i]?.steps?.filter(s => s.kind === 'tool' && !s.waiting).map(callLine));
      return [view.node, a.error && r.status === 'ok' && el('p', {className: 'bad'}, a.error)];
    });
    return el('article', {className: found ? 'turn found' : 'turn'}, r.input && el('p', {className: 'said'}, r.input),
      attachedView(r.attachments), answers, sourcesView(r.sources),
      ['failed', 'cancelled'].includes(r.status) && el('p', {className: 'bad'}, r.error ?? 'Cancelled.'),
      passedOn && faint('Passed on to the person who has this conversation.'),
      r.finish_reason === 'length' && faint('Cut off by the length limit.'),
      r.finish_reason === 'loop' && faint('Cut short, because the model kept repeating itself.'), r.pending?.map(p => this.approvalView(p)),
      el('div', {className: 'row actions'}, this.me.operator && el('a', {href: `#/turn/${this.id}/${r.turn}`}, 'Why, and what it cost'), r.input && !passedOn && this.correction(r)));
  }

  correction(r) {
    const choice = el('select', {'aria-label': `The right agent for turn ${r.turn}`},
      this.me.agents.filter(a => !a.team && a.name !== r.agent).map(a => el('option', {}, a.name)));
    const told = el('span', {role: 'status'});
    const teach = async () => {
      await api(`sessions/${this.id}/turns/${r.turn}/correct`, {agent: choice.value});
      fill(told, `Such messages will go to ${choice.value}.`);
    };
    return choice.length > 0 && el('details', {className: 'correct'}, el('summary', {}, 'Wrong agent?'),
      el('div', {className: 'row'}, choice, button('Teach the router', teach), told));
  }

  approvalView(p) {
    const restart = resumed => () => this.take({resume: {restart: [{toolRequest: {name: p.tool, ref: p.id}, metadata: {resumed}}]}});
    const may = !p.operator || this.me.operator;
    return el('section', {className: 'approval', 'aria-label': 'Approval'}, el('p', {}, agent(p.agent), ' asks to run ', el('code', {}, p.tool)),
      p.diff ? diffView(p.diff) : el('pre', {tabIndex: 0}, JSON.stringify(p.input, null, 2)),
      el('div', {className: 'row'}, may && button('Yes', restart({approved: true}), 'main yes'), button('No', restart({approved: false}), 'no'),
        may ? button('Always in this session', restart({always: true})) : faint('An operator must approve this.')));
  }

  async say() {
    const text = this.input.value;
    const files = this.attachments.files;
    if (!text.trim() && files.length === 0) return;
    const content = [{text}, ...await Promise.all(files.map(partOf))];
    this.input.value = '';
    this.attachments.show([]);
    await this.take({message: {role: 'user', content, metadata: {agent: this.to.value}}}, text, files).catch(error => {
      this.input.value ||= text; // it may not have been stored
      this.attachments.show([...files, ...this.attachments.files]);
      throw error;
    });
  }

  async take(data, said, files) {
    if (this.running) return;
    const waiting = el('p', {className: 'faint waiting'}, 'Working…');
    const live = el('article', {className: 'turn', 'aria-busy': true}, said && el('p', {className: 'said'}, said), attachedView(files), waiting);
    this.log.querySelectorAll('.welcome, .approval').forEach(node => node.remove());
    this.log.append(live);
    this.follow(true);
    this.id ??= crypto.getRandomValues(new Uint32Array(4)).reduce((id, n) => id + n.toString(16).padStart(8, '0'), '');
    this.running = new AbortController();
    this.send.textContent = 'Stop';
    try {
      const output = await takeTurn(data, this.me.stored ? {sessionId: this.id} : this.init, this.streamer(waiting), this.running.signal);
      this.init = output.state ? {state: output.state} : {sessionId: output.sessionId};
      if (output.error) live.append(el('p', {className: 'bad'}, output.error.message));
      if (this.me.stored && live.isConnected) await this.settle();
    } catch (error) {
      if (error.name !== 'AbortError') throw error;
      live.append(el('p', {className: 'bad'}, 'Cancelled.'));
    } finally {
      waiting.remove();
      live.ariaBusy = false;
      this.running = null;
      this.send.textContent = 'Send';
      this.input.focus({preventScroll: true});
    }
  }

  async settle() {
    history.replaceState(null, '', `#/chat/${this.id}`);
    document.getElementById('to-chat').ariaCurrent = null;
    await this.load();
    this.follow(true);
  }

  streamer(waiting) {
    let view;
    return ({content, custom: event}) => {
      if (event.kind === 'routed') waiting.before((view = answerView(event.agent, event.route, '')).node);
      if (event.kind === 'handed_back') view.node.remove();
      if (event.kind === 'tool_called') view.calls.append(callLine(event.step));
      if (event.kind === 'text') fill(view.body, markdown(view.text += content[0].text));
      if (event.kind === 'sources') view.node.append(sourcesView(event.sources));
      if (event.kind === 'retracted') {
        view.text = view.text.slice(0, -event.text.length);
        fill(view.body, markdown(view.text));
      }
      this.follow();
    };
  }

  // follow keeps the end in view, unless the reader has scrolled away from it.
  follow(always) {
    const end = document.documentElement.scrollHeight;
    if (always || end - scrollY - innerHeight < 160) scrollTo(0, end);
  }
}

export async function chatView(me, id, found) {
  const chat = new Chat(me, id);
  if (id) await chat.load(found ? found + 10 : null, found);
  else chat.welcome();
  return [chat.log, chat.replyForm, chat.form];
}
