import {html, useState} from './lib/view.js';
import {linkFault, signIn} from './shared/account.js';
import {Alert, useAction} from './shared/widgets.js';

export function SignInView() {
  const [token, setToken] = useState('');
  const submit = useAction(() => signIn(token.trim()));
  return html`
    <h2>Sign in</h2>
    <${Alert} error=${submit.error ?? linkFault.value} />
    <p>If you use <code>usher ui</code>, press Enter in its terminal and open the new link. A link works once, and a restart of usher signs you out.</p>
    <p>If you use <code>usher serve</code>, give a token from <code>usher tokens create</code>.</p>
    <form class="row" onSubmit=${submit.run}>
      <label class="field">Token <input id="token" type="password" autocomplete="off" required value=${token} onInput=${e => setToken(e.target.value)} /></label>
      <button class="main">Sign in</button>
    </form>`;
}
