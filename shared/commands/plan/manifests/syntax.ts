import { compact, once } from 'es-toolkit';
import { CST, Lexer, type LineCounter, Parser } from 'yaml';
import { whyOverLimit } from '../../../kube/yaml-limits.ts';
import { type TextFile, unreadable } from './files.ts';

const MAX_DOCUMENTS = 100_000;

const SPLIT_IT = 'Split it, or pass only the Services.';

/** A document's syntax tree, or a syntax error between documents, with the text that it was read from. */
export interface Syntax {
  token: CST.Token;
  source: string;
  /** Set for an item that was taken out of a ServiceList. */
  inServiceList?: boolean;
}

/** The sequence that the parser is in, if that is the document itself or the document's `items`. */
function openList([, root, field]: CST.Token[]): { items: CST.CollectionItem[] } | undefined {
  const key = CST.isCollection(root) ? root.items.at(-1)?.key : undefined;
  const list = CST.isScalar(key) && /^["']?items["']?$/.test(key.source) ? field : root;
  const isFlowList = list?.type === 'flow-collection' && list.start.source === '[';
  return isFlowList || list?.type === 'block-seq' ? list : undefined;
}

/** Removes the items before the one that the parser is in, and makes a document of each. */
function takeFinished(items: CST.CollectionItem[]): CST.Document[] {
  const finished = items.splice(0, items.length - 1);
  for (const item of items) item.start = item.start.filter(({ type }) => type !== 'comma');
  // Until a flow list is closed, the parser holds each item as a key.
  const values = compact(finished.flatMap(({ key, value }) => [key, value]));
  return values.map((value) => ({ type: 'document', offset: value.offset, start: [], value }));
}

/** Feeds the parser token by token, so that it holds one document at a time and stops at a limit. */
export function* syntaxOf({ file, text }: TextFile, lines: LineCounter): Generator<Syntax> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let [start, tokens, documents, previous] = [0, 0, 0, ''];
  let [itemStart, itemTokens] = [0, 0];
  let list: ReturnType<typeof openList>;
  const isServiceList = once(() => /kind["']?\s*:\s*["']?ServiceList\b/.test(text));

  function syntax(token: CST.Token, inServiceList?: boolean): Syntax {
    if (++documents > MAX_DOCUMENTS) {
      throw unreadable(
        file,
        `It has more than ${MAX_DOCUMENTS.toLocaleString('en-US')} documents. Split it.`,
      );
    }
    return { token, source: text.slice(start, parser.offset), inServiceList };
  }

  function* finished(parsed: Iterable<CST.Token>): Generator<Syntax> {
    for (const token of parsed) {
      if (token.type !== 'document' && token.type !== 'error') continue;
      yield syntax(token);
      [start, tokens, list] = [parser.offset, 0, undefined];
    }
  }

  const isJson = /^\s*\{\s*"/.test(text);
  for (const lexeme of new Lexer().lex(text)) {
    // jq and `kubectl get --watch` print JSON objects with no `---` between them.
    if (isJson && previous === '}' && lexeme === '{') {
      yield* finished(parser.end());
      yield* finished(parser.next(CST.DOCUMENT));
    }
    if (lexeme.trim() && lexeme !== CST.DOCUMENT) previous = lexeme;
    yield* finished(parser.next(lexeme));
    list = openList(parser.stack) ?? list;
    if (list === parser.stack.at(-1)) [itemStart, itemTokens] = [parser.offset, tokens];
    if (!whyOverLimit(parser.offset - start, ++tokens)) continue;
    // The limits apply to each item of a List, so at a limit its finished items become documents.
    const items = takeFinished(list?.items ?? []);
    for (const item of items) yield syntax(item, isServiceList());
    if (items.length > 0) [start, tokens] = [itemStart, tokens - itemTokens];
    const why = whyOverLimit(parser.offset - start, tokens);
    if (why) throw unreadable(`${file}:${lines.linePos(start).line}`, `This document ${why}. ${SPLIT_IT}`);
  }
  yield* finished(parser.end());
}
