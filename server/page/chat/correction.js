// "Wrong agent?": has another agent answer, teaches the router, and can keep the message in the team's files.
import {html, useState} from '../lib/view.js';
import {me} from '../shared/account.js';
import {post} from '../shared/api.js';
import {Button} from '../shared/widgets.js';

// caseOf writes a turn as a routing case, with the exchange before it, by which a follow-up is routed.
function caseOf(turn, before, agent) {
  const short = text => [...text].slice(0, 240).join('');
  const history = [
    {role: 'user', text: short(before?.input ?? '')},
    ...(before?.answers ?? []).map(answer => ({role: 'assistant', agent: answer.agent, text: short(answer.text)})),
  ];
  return {input: turn.input, agent, history: history.filter(message => message.text.trim())};
}

export function Correction({conversation, turn, canAsk}) {
  const others = me.value.agents.filter(agent => !agent.team && agent.name !== turn.answers[0]?.agent).map(agent => agent.name);
  const [agent, setAgent] = useState(others[0]);
  const [keep, setKeep] = useState('');
  const [told, setTold] = useState('');
  const correct = async () => {
    if (keep) {
      const before = conversation.turns.value.find(other => other.turn === turn.turn - 1);
      await post('api/team', {[keep]: [caseOf(turn, before, agent)]});
      setKeep('');
    }
    if (canAsk) await conversation.start({again: turn.snapshot, agent});
    else await conversation.teach(turn, agent);
    setTold(`Such messages will go to ${agent}.`);
  };
  return html`
    <div class="row correction">
      <select class="right-agent" aria-label=${`The right agent for turn ${turn.turn}`} value=${agent} onChange=${event => setAgent(event.target.value)}>
        ${others.map(name => html`<option value=${name}>${name}</option>`)}
      </select>
      ${me.value.saves && html`
        <select class="keep" aria-label="What to keep in the team’s files" value=${keep} onChange=${event => setKeep(event.target.value)}>
          <option value="">Leave the team’s files</option>
          <option value="examples">Example: save it to learn from</option>
          <option value="more_cases">Case: save it to measure with</option>
        </select>`}
      <${Button} class="correct" action=${correct}>${canAsk ? 'Ask this agent' : 'Teach the router'}<//>
      <span role="status">${told}</span>
    </div>`;
}
