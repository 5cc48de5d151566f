// The state of one stored session. Its turns run on the server, so leaving the page does not stop them.
import {batch, signal} from '../lib/view.js';
import {events, get, post, sessionPath} from '../shared/api.js';
import {newTurn, storedTurn, withEvent} from './turns.js';

// aPage is how many turns the server gives at a time.
const aPage = 50;

// A stream is drawn at most this often, in milliseconds, however fast its pieces come.
const drawEvery = 40;

export class Conversation {
  // session is the server's description, and is null for a new one and until it has been read.
  session = signal(null);
  // turns are a run of the session's, in order, and running is the one under way.
  turns = signal([]);
  running = signal(null);
  // fault is why the session could not be read.
  fault = signal(null);

  #following = null;
  #reads = 0;
  #closed = false;

  // With around, the turns about that one are shown first.
  constructor(id, around) {
    this.id = id;
    this.around = around;
  }

  get hasEarlier() {
    return this.turns.value[0]?.turn > 1;
  }

  get hasLater() {
    return this.turns.value.at(-1)?.turn < this.session.value?.turns;
  }

  async #read(through) {
    const {records, calls, running, ...session} = await get(`${sessionPath(this.id)}?through=${through ?? ''}`);
    // A turn that has not changed keeps its object, so that it is not drawn again.
    const known = new Map(this.turns.value.map(turn => [turn.snapshot + turn.status, turn]));
    const turns = records.map(record => known.get(record.snapshot + record.status) ?? storedTurn(record, calls[record.turn]));
    return {session, turns, running};
  }

  // refresh reads the session as it now is, and follows any turn that is under way.
  async refresh() {
    if (!this.id || this.#closed) return;
    const mine = ++this.#reads;
    const through = this.hasLater ? this.turns.value.at(-1).turn : this.around ? this.around + aPage / 2 : null;
    try {
      const page = await this.#read(through);
      if (mine === this.#reads && !this.#closed) this.#show(page);
    } catch (error) {
      this.fault.value = error;
    }
  }

  #show({session, turns, running}) {
    const earlier = this.turns.value.filter(turn => turn.turn < turns[0]?.turn);
    const joins = earlier.at(-1)?.turn + 1 === turns[0]?.turn;
    this.around = 0;
    batch(() => {
      this.fault.value = null;
      this.session.value = session;
      this.turns.value = joins ? [...earlier, ...turns] : turns;
      if (!running) this.running.value = null;
      else if (this.#following?.snapshot !== running.snapshot) this.#follow(running);
    });
  }

  async showEarlier() {
    const {turns} = await this.#read(this.turns.value[0].turn - 1);
    this.turns.value = [...turns, ...this.turns.value];
  }

  async showLater() {
    const last = this.turns.value.at(-1).turn;
    const {turns} = await this.#read(last + aPage);
    this.turns.value = [...this.turns.value, ...turns.filter(turn => turn.turn > last)];
  }

  async #follow({snapshot, input}) {
    this.#following?.leave.abort();
    const following = {snapshot, leave: new AbortController()};
    this.#following = following;
    let turn = {...newTurn(input), snapshot};
    this.running.value = turn;
    const draw = () => {
      if (this.running.value?.snapshot === snapshot) this.running.value = turn;
    };
    const drawing = setInterval(draw, drawEvery);
    try {
      for await (const event of events(`api/turns/${snapshot}`, {signal: following.leave.signal})) turn = withEvent(turn, event);
    } catch {
      // The refresh shows whether the turn goes on. The pause keeps a fault from being met again at once.
      await new Promise(resolve => setTimeout(resolve, 1000));
    }
    clearInterval(drawing);
    if (this.#following !== following) return;
    draw();
    this.#following = null;
    await this.refresh();
  }

  // start begins a turn. The key makes sure that a request which is sent twice begins only one.
  async start(request, key) {
    const started = await post('api/turns', {...request, session: this.id}, {headers: key && {'Idempotency-Key': key}});
    this.id = started.session;
    if (this.hasLater) this.turns.value = [];
    await this.refresh();
  }

  stop() {
    return post('agents/supervisor/abort', {data: {snapshotId: this.running.value.snapshot}});
  }

  async reply(text, release) {
    await post(`${sessionPath(this.id)}/reply`, {text, release});
    await this.refresh();
  }

  teach(turn, agent) {
    return post(`${sessionPath(this.id)}/turns/${turn.turn}/correct`, {agent});
  }

  close() {
    this.#closed = true;
    this.#following?.leave.abort();
  }
}
