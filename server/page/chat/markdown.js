// Answers as Markdown. HTML in them stays text and an image becomes a link, so an answer can neither run nor load anything.
import {DOMPurify, MarkdownIt, tasklist, tex} from '../lib/markdown.js';
import {html, render, useLayoutEffect, useMemo, useRef} from '../lib/view.js';
import {CopyButton} from '../shared/widgets.js';

// Longer code and formulas are shown as they are, since colouring or setting them would stall the page.
const longestCode = 50_000;
const longestFormula = 5_000;

// displayWithin reads a displayed formula in the middle of a paragraph, where models often put one and the plugin looks for none.
function displayWithin(state, onlyTest) {
  const marks = /\\\[(.+?)\\\]|\$\$(.+?)\$\$/sy;
  marks.lastIndex = state.pos;
  const [whole, inBrackets, inDollars] = marks.exec(state.src) ?? [];
  // Brackets may also be escaped only so that they are no link, as in \[1\].
  if (!whole || (inBrackets && !/[\\^_=]/.test(inBrackets))) return false;
  if (!onlyTest) state.push('math_block', 'math', 0).content = inBrackets ?? inDollars;
  state.pos += whole.length;
  return true;
}

function newParser() {
  const parser = new MarkdownIt({linkify: true, breaks: true});
  const escape = parser.utils.escapeHtml;
  const formula = (source, display) => `<span class="formula ${display ? 'display' : ''}">${escape(source)}</span>`;
  parser.use(tasklist, {label: false}).use(tex, {delimiters: 'all', mathFence: true, render: formula});
  parser.inline.ruler.after('text', 'display_within', displayWithin);
  parser.linkify.set({fuzzyLink: false}); // or a file's name such as main.py would become a link
  parser.validateLink = url => /^(https?:\/\/|mailto:)/i.test(url);
  parser.renderer.rules.image = (tokens, at) => {
    const url = tokens[at].attrGet('src');
    return `<a href="${escape(url)}">${escape(tokens[at].content || url)}</a>`;
  };
  // The page's policy allows no style attribute, and its own headings come first.
  parser.core.ruler.push('fit', ({tokens}) => {
    for (const token of tokens) {
      const alignment = token.attrGet('style')?.replace('text-align:', '');
      if (alignment) token.attrs = [['class', `align-${alignment}`]];
      if (token.type.startsWith('heading_')) token.tag = `h${Math.min(6, Number(token.tag[1]) + 2)}`;
    }
  });
  return parser;
}

const parser = newParser();

DOMPurify.addHook('afterSanitizeAttributes', node => {
  if (node.tagName !== 'A') return;
  node.title = node.getAttribute('href') ?? '';
  node.target = '_blank';
  node.rel = 'noreferrer';
});

const sanitized = markup => DOMPurify.sanitize(markup, {
  RETURN_DOM_FRAGMENT: true, USE_PROFILES: {html: true}, FORBID_TAGS: ['img', 'style', 'form'], FORBID_ATTR: ['style', 'id'],
});

// blocksOf cuts a text into code and markup, so that only its last block is drawn again while it streams.
function blocksOf(text) {
  const blocks = [];
  const environment = {};
  const isCode = token => token.type === 'code_block' || (token.type === 'fence' && token.info.trim() !== 'math');
  let open = [];
  for (const token of parser.parse(text, environment)) {
    open.push(token);
    if (token.level > 0 || token.nesting > 0) continue;
    if (isCode(token)) blocks.push({code: token.content, language: token.info.trim().split(/\s/)[0]});
    else blocks.push({markup: parser.renderer.render(open, parser.options, environment)});
    open = [];
  }
  return blocks;
}

// The two largest libraries are fetched only for an answer that needs them.
async function highlight(element, language) {
  const code = element.textContent;
  if (!language || code.length > longestCode) return;
  const {default: highlighter} = await import('../lib/highlight.js');
  if (!highlighter.getLanguage(language) || element.textContent !== code) return;
  element.replaceChildren(sanitized(highlighter.highlight(code, {language, ignoreIllegals: true}).value));
}

async function typeset(element) {
  const source = element.textContent;
  if (source.length > longestFormula) return;
  const {default: temml} = await import('../lib/maths.js');
  temml.render(source, element, {displayMode: element.classList.contains('display'), maxSize: [20, 400], throwOnError: true});
}

// Without its library, or with a mistake in it, a block stays as it was written.
const asWritten = (element, source) => () => element.replaceChildren(source);

function Code({code, language}) {
  const element = useRef();
  useLayoutEffect(() => {
    element.current.textContent = code;
    highlight(element.current, language).catch(asWritten(element.current, code));
  }, [code, language]);
  return html`
    <div class="code">
      <div class="code-bar faint"><span>${language}</span><${CopyButton} text=${code} what="code" /></div>
      <pre tabindex="0"><code ref=${element} /></pre>
    </div>`;
}

function Markup({markup}) {
  const element = useRef();
  useLayoutEffect(() => {
    element.current.replaceChildren(sanitized(markup));
    for (const formula of element.current.querySelectorAll('.formula')) typeset(formula).catch(asWritten(formula, formula.textContent));
    // Code within a list or a quotation.
    for (const code of element.current.querySelectorAll('pre > code')) {
      const holder = document.createElement('div');
      code.parentElement.replaceWith(holder);
      render(html`<${Code} code=${code.textContent} language=${code.className.replace('language-', '')} />`, holder);
    }
  }, [markup]);
  return html`<div class="block" dir="auto" ref=${element} />`;
}

export function Markdown({text}) {
  const blocks = useMemo(() => blocksOf(text), [text]);
  return blocks.map(block => block.markup === undefined ? html`<${Code} ...${block} />` : html`<${Markup} ...${block} />`);
}

export const JSONAnswer = ({text}) => html`<${Code} code=${text} language="json" />`;
