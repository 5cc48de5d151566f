// Genkit's and OpenAI's own clients, against the server at USHER_URL.
const assert = require('node:assert/strict');
const {remoteAgent} = require('genkit/beta/client');
const OpenAI = require('openai');

const {USHER_URL: url, USHER_TOKEN: token} = process.env;

async function genkit() {
  const agent = remoteAgent({url: `${url}/agents/supervisor`, headers: {Authorization: `Bearer ${token}`}});
  const chat = agent.chat();
  const first = await chat.send('one');
  assert.equal(first.message.metadata.agent, 'worker');
  const turn = chat.sendStream('two');
  let streamed = '';
  for await (const chunk of turn.stream) streamed += chunk.text;
  assert.equal(streamed, 'saw 4: "two"');
  assert.equal((await turn.response).text, streamed);

  const paused = await chat.send('use bank__pay {}');
  assert.equal(paused.finishReason, 'interrupted');
  assert.match((await chat.resume({restart: [paused.interrupts[0].restart()]})).text, /paid/);
  const again = await chat.send('use bank__pay {}');
  assert.match((await chat.resume({respond: [again.interrupts[0].respond('too dear')]})).text, /denied.*too dear/);
  await assert.rejects(chat.send('fail'), {name: 'AgentError', status: 'INVALID_ARGUMENT'});

  assert.equal((await (await chat.detach('later')).wait({intervalMs: 20})).status, 'completed');
  const task = await chat.detach('hang');
  assert.equal(await task.abort(), 'aborting');
  assert.equal((await task.wait({intervalMs: 20})).status, 'aborted');
  assert.match((await (await agent.loadChat({sessionId: first.sessionId})).send('on')).text, /saw 16/);
  assert.equal((await agent.chat({snapshotId: first.snapshotId}).send('branch')).text, 'saw 4: "branch"');
}

async function openai() {
  const client = new OpenAI({baseURL: `${url}/v1`, apiKey: token, maxRetries: 0});
  assert.deepEqual((await client.models.list()).data.map(m => m.id), ['usher', 'worker']);
  const request = {model: 'usher', messages: [{role: 'user', content: 'hi'}]};
  const whole = await client.chat.completions.create(request);
  const streamed = await client.chat.completions.stream({...request, stream_options: {include_usage: true}}).finalChatCompletion();
  for (const reply of [whole, streamed]) {
    assert.equal(reply.choices[0].message.content, 'saw 2: "hi"');
    assert.equal(reply.agent, 'worker');
    assert.ok(reply.usage.total_tokens > 0);
  }
  await assert.rejects(client.chat.completions.create({...request, model: 'none'}), {status: 404, code: 'model_not_found'});
  await assert.rejects(client.withOptions({apiKey: 'wrong'}).models.list(), OpenAI.AuthenticationError);
}

genkit().then(openai).then(() => console.log('passed'));
