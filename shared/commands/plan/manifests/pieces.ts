import { whyTooLarge } from '../../../kube/yaml-limits.ts';

/** Cuts a file into pieces that can be parsed one at a time, so that memory is needed only for the largest. */

export interface Piece {
  text: string;
  /** Where it starts in the file. */
  offset: number;
  /** Set for what is left of a List once its items are cut out. */
  isFrame?: boolean;
  /** Set for an item that was cut out of a ServiceList, which leaves the kind out of its items. */
  inServiceList?: boolean;
}

type Span = [start: number, end: number];

/** Each object in a JSON text that is inside `depth` brackets, the innermost of them square. */
function* jsonObjects(text: string, depth: number): Generator<Span> {
  let [start, level, inString, inArray] = [0, 0, false, true];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (inString && char === '\\') at++;
    else if (char === '"') inString = !inString;
    else if (inString) continue;
    else if (char === '{' || char === '[') {
      if (level === depth) start = at;
      if (++level === depth) inArray = char === '[';
    } else if ((char === '}' || char === ']') && --level === depth && char === '}' && inArray) {
      yield [start, at + 1];
    }
  }
}

/** Each entry of the block sequence that is the document, or its `items`. */
function* yamlItems(text: string): Generator<Span> {
  const first = /^items: *\n( *)-\s/m.exec(text) ?? /^(?:---.*\n)?( *)-\s/.exec(text);
  if (!first) return;
  const indent = first[1] ?? '';
  const outdented = new RegExp(`^ {0,${indent.length}}[^\\s#]`, 'gm');
  let start = first.index + first[0].length - indent.length - 2;
  for (let more = true; more;) {
    outdented.lastIndex = start + 1;
    const end = outdented.exec(text)?.index ?? text.length;
    yield [start, end];
    more = text.startsWith(`${indent}- `, end) || text.startsWith(`${indent}-\n`, end);
    start = end;
  }
}

function* itemsOf(text: string): Generator<Span> {
  const opening = /^(?:---)?\s*([[{])/.exec(text)?.[1];
  yield* opening ? jsonObjects(text, opening === '[' ? 1 : 2) : yamlItems(text);
}

/** A List that is too large to parse whole becomes what is around its items, and then each item. */
function* byItem({ text, offset }: Piece): Generator<Piece> {
  let span: Span | undefined;
  if (whyTooLarge(text)) for (const [start, end] of itemsOf(text)) span = [span?.[0] ?? start, end];
  if (!span) return yield { text, offset };
  const frame = text.slice(0, span[0]) + text.slice(span[1]);
  yield { text: frame, offset, isFrame: true };
  const inServiceList = /kind["']?\s*:\s*["']?ServiceList\b/.test(frame);
  for (const [start, end] of itemsOf(text)) {
    yield { text: text.slice(start, end), offset: offset + start, inServiceList };
  }
}

/** jq and `kubectl get --watch` print JSON objects one after another, with nothing between them. */
function* byObject(text: string, offset: number): Generator<Piece> {
  let start = 0;
  for (const [, end] of /^\s*\{\s*"/.test(text) ? jsonObjects(text, 0) : []) {
    yield* byItem({ text: text.slice(start, end), offset: offset + start });
    start = end;
  }
  yield* byItem({ text: text.slice(start), offset: offset + start });
}

/** In the order of their offsets. */
export function* piecesOf(text: string): Generator<Piece> {
  let start = 0;
  // kubectl too cuts at these lines before it parses.
  for (const { index } of text.matchAll(/^---\s/gm)) {
    if (index > 0) yield* byObject(text.slice(start, index), start);
    start = index;
  }
  yield* byObject(text.slice(start), start);
}
