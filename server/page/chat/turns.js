// Turns as the chat shows them, made from a stored record or from the events of one that is under way.

// handovers lists the steps that each gave one of a turn's answers.
function handovers(steps = []) {
  return steps.filter(step => !step.handed_back).flatMap(step => {
    const inner = handovers(step.steps);
    return inner.length > 0 || step.kind !== 'agent' ? inner : [step];
  });
}

// storedTurn gives each answer its route and its calls. A user is sent no steps, and so only the first route.
export function storedTurn(record, calls = []) {
  const steps = handovers(record.steps);
  const answers = (record.answers ?? []).map((answer, i) => ({
    ...answer,
    route: steps[i]?.route ?? (i === 0 ? record.route : {}),
    calls: record.answers.findIndex(other => other.agent === answer.agent) === i ? calls.filter(call => call.agent === answer.agent) : [],
  }));
  return {...record, answers, handedBack: record.route.handed_back ?? []};
}

export const newTurn = input => ({input, answers: [], handedBack: [], notices: [], progress: ''});

function withLastAnswer(turn, change) {
  const last = turn.answers.at(-1);
  return last ? {...turn, progress: '', answers: turn.answers.with(-1, {...last, ...change(last)})} : turn;
}

function callOf(step) {
  const denied = step.approval?.decision === 'no';
  const failed = Boolean(step.error) && !denied;
  const outcome = denied ? 'denied' : failed ? 'failed' : 'done';
  return {tool: step.name, input: step.input, outcome, approved: Boolean(step.approval) && !denied, error: failed ? step.error : ''};
}

// withEvent returns a running turn as it is after an event.
export function withEvent(turn, event) {
  switch (event.kind) {
    case 'routed':
      return {...turn, answers: [...turn.answers, {agent: event.agent, route: event.route, text: '', calls: []}]};
    case 'handed_back':
      return {...turn, answers: turn.answers.slice(0, -1), handedBack: [...turn.handedBack, event.agent]};
    case 'text':
      return withLastAnswer({...turn, output: event.json}, answer => ({text: answer.text + event.text}));
    case 'retracted':
      return withLastAnswer(turn, answer => ({text: answer.text.slice(0, -event.text.length)}));
    case 'tool_called':
      return {...turn, progress: `running ${event.step.name}`};
    case 'tool_returned':
      return withLastAnswer(turn, answer => ({calls: [...answer.calls, callOf(event.step)]}));
    case 'sources':
      return {...turn, sources: event.sources};
    case 'reasoning':
      return {...turn, progress: 'thinking'};
    case 'progress':
      return {...turn, progress: event.text};
    case 'notice':
      return {...turn, notices: [...turn.notices, event.text]};
    default:
      return turn;
  }
}

// shortfall says why a turn has no whole answer, or is '' if it has one.
export function shortfall(turn) {
  if (turn.status === 'failed') return `It failed: ${turn.error}`;
  if (turn.status === 'cancelled') return 'It was stopped before it ended';
  const reasons = {
    length: 'It was cut off by the length limit',
    loop: 'It was cut short, because the model kept repeating itself',
    blocked: 'It was cut off by the provider’s content filter',
    step_limit: 'It stopped at its limit of steps',
  };
  return reasons[turn.finish_reason] ?? '';
}
