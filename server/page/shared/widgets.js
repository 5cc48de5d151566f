// The small parts that all the views share.
import {html, useEffect, useRef, useState} from '../lib/view.js';
import {links} from './address.js';
import {reachable} from './api.js';
import {sentence} from './format.js';

// useAction makes a handler of work that may fail. It keeps the error, and ignores a second press while the first is under way.
export function useAction(work) {
  const [state, setState] = useState({busy: false, error: null});
  const underWay = useRef(false);
  const run = async event => {
    event?.preventDefault();
    if (underWay.current) return;
    underWay.current = true;
    setState({busy: true, error: null});
    let failure = null;
    try {
      await work(event);
    } catch (error) {
      failure = error;
    }
    underWay.current = false;
    setState({busy: false, error: failure});
  };
  return {...state, run};
}

// useLoaded returns what load gives, or its error. It loads again when a key changes, and when usher is back after it could not be reached.
export function useLoaded(load, keys) {
  const [state, setState] = useState({});
  useEffect(() => {
    if (!reachable.value) return;
    let wanted = true;
    load().then(value => wanted && setState({value}), error => wanted && setState(before => ({...before, error})));
    return () => {
      wanted = false;
    };
  }, [...keys, reachable.value]);
  return state;
}

// useRepeated calls look every so many milliseconds while the tab is in view, and when it comes back into view.
export function useRepeated(look, every) {
  const latest = useRef();
  latest.current = look;
  useEffect(() => {
    const tick = () => document.hidden || latest.current();
    const timer = setInterval(tick, every);
    document.addEventListener('visibilitychange', tick);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', tick);
    };
  }, [every]);
}

export function useTitle(title) {
  useEffect(() => {
    document.title = title ? `${title} · usher` : 'usher';
  }, [title]);
}

export function Alert({error}) {
  return error && html`<p class="alert" role="alert">${sentence(error.message)}</p>`;
}

// Button runs an action, and shows beside itself what went wrong.
export function Button({action, children, ...attributes}) {
  const {run, busy, error} = useAction(action);
  return html`<button type="button" aria-busy=${busy} onClick=${run} ...${attributes}>${children}</button><${Alert} error=${error} />`;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served over plain HTTP has only this older way.
  const fill = event => {
    event.clipboardData.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill, {once: true});
  document.execCommand('copy');
}

export function CopyButton({text, what}) {
  const [copied, setCopied] = useState(false);
  const action = async () => {
    await copy(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return html`<${Button} class="quiet copy" action=${action} aria-label=${copied ? 'Copied' : `Copy the ${what}`}>${copied ? 'Copied' : 'Copy'}<//>`;
}

// Agent gives each name a steady colour, the one that it has in the terminal.
export function Agent({name}) {
  const sum = [...name].reduce((total, letter) => total + letter.codePointAt(0), 0);
  return html`<strong class=${`agent hue${Math.floor(sum / 9) % 4}`}>${name}</strong>`;
}

export function NotFound({children}) {
  useTitle('Not found');
  return html`<h2>Not found</h2><p>${children} <a href=${links.chat()}>Start a new chat.</a></p>`;
}

export const Preformatted = ({text}) => html`<pre tabindex="0">${text}</pre>`;
