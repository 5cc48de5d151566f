// A conversation with a server that stores none. Its state travels with each turn, and ends with the view.
import {batch, signal} from '../lib/view.js';
import {events} from '../shared/api.js';
import {newTurn, withEvent} from './turns.js';

export class UnstoredConversation {
  session = signal(null);
  turns = signal([]);
  running = signal(null);
  fault = signal(null);

  #state;
  #stopper = null;

  constructor(agents) {
    this.agents = agents;
  }

  async refresh() {}

  // start returns once the turn has begun, as a stored conversation's does.
  async start(request) {
    const earlier = this.turns.value.find(turn => turn.snapshot === request.again);
    const message = earlier ? {...earlier.message, agent: request.agent || earlier.message.agent} : this.#withMention(request);
    if (earlier && earlier === this.turns.value.at(-1)) {
      this.#state = earlier.stateBefore;
      this.turns.value = this.turns.value.slice(0, -1);
    }
    this.#take(message);
  }

  #withMention(request) {
    const [, name, rest] = request.text.match(/^\s*@([^\s:,]+)[:,]?\s+(.*)/s) ?? [];
    const agent = this.agents.find(agent => agent.name === name?.toLowerCase());
    return agent ? {...request, text: rest, agent: agent.name} : request;
  }

  async #take(message) {
    const content = [{text: message.text}, ...message.files];
    const body = {data: {message: {role: 'user', content, metadata: {agent: message.agent}}}, init: {state: this.#state}};
    const attachments = message.files.map(file => file.metadata);
    this.#stopper = new AbortController();
    this.running.value = {...newTurn(message.text), attachments, message, stateBefore: this.#state, snapshot: String(Math.random())};
    let ending = {status: 'failed', error: 'the answer broke off'};
    try {
      for await (const {message: chunk, result} of events('agents/supervisor?stream=true', {body, signal: this.#stopper.signal})) {
        const piece = chunk?.modelChunk;
        if (piece) this.running.value = withEvent(this.running.value, {text: piece.content?.[0]?.text, ...piece.custom});
        if (!result) continue;
        this.#state = result.state;
        ending = {status: result.error ? 'failed' : 'ok', error: result.error?.message, finish_reason: result.finishReason};
      }
    } catch (error) {
      ending = {status: error.name === 'AbortError' ? 'cancelled' : 'failed', error: error.message};
    }
    const text = this.running.value.answers.map(answer => answer.text).join('\n\n');
    batch(() => {
      this.turns.value = [...this.turns.value, {...this.running.value, ...ending, text, turn: this.turns.value.length + 1}];
      this.running.value = null;
    });
  }

  async stop() {
    this.#stopper?.abort();
  }

  close() {
    this.stop();
  }
}
