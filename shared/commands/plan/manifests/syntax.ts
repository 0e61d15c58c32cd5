import { CST, Lexer, type LineCounter, Parser } from 'yaml';
import { whyOverLimit } from '../../../kube/yaml-limits.ts';
import { type TextFile, unreadable } from './files.ts';

const MAX_DOCUMENTS = 100_000;

const SPLIT_IT = "Split it, or pass only the Services. For a List, pipe the JSON through jq '.items[]'.";

/** A document's syntax tree, or a syntax error between documents, with the text that it was read from. */
export interface Syntax {
  token: CST.Token;
  source: string;
}

/** Feeds the parser token by token, so that it holds one document at a time and stops at a limit. */
export function* syntaxOf({ file, text }: TextFile, lines: LineCounter): Generator<Syntax> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let [start, tokens, documents, previous] = [0, 0, 0, ''];

  function* finished(parsed: Iterable<CST.Token>): Generator<Syntax> {
    for (const token of parsed) {
      if (token.type !== 'document' && token.type !== 'error') continue;
      if (++documents > MAX_DOCUMENTS) {
        throw unreadable(
          file,
          `It has more than ${MAX_DOCUMENTS.toLocaleString('en-US')} documents. Split it.`,
        );
      }
      yield { token, source: text.slice(start, parser.offset) };
      [start, tokens] = [parser.offset, 0];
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
    const why = whyOverLimit(parser.offset - start, ++tokens);
    if (why) throw unreadable(`${file}:${lines.linePos(start).line}`, `This document ${why}. ${SPLIT_IT}`);
  }
  yield* finished(parser.end());
}
