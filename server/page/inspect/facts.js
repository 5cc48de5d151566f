import {html} from '../lib/view.js';
import {chooser, percent} from '../shared/format.js';

// Facts is a list of names and values, without those that have none.
export function Facts({pairs}) {
  return html`<dl>${pairs.filter(([, value]) => value).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

export function routeFacts(route) {
  return [
    ['Chosen by', chooser(route)],
    ['Reason', route.reason],
    ['Runners-up', route.runners_up?.map(score => `${score.agent} ${percent(score.confidence)}`).join(', ')],
  ];
}
