import { memoize, uniq } from 'es-toolkit';
import * as yaml from 'yaml';
import { messageOf } from '../../../core/failure.ts';
import { whyTooLarge } from '../../../kube/yaml-limits.ts';
import { type TextFile, unreadable } from './files.ts';
import { type Piece, piecesOf } from './pieces.ts';

export type FieldPath = readonly PropertyKey[];

/** One YAML or JSON document. */
export interface Parsed {
  value: unknown;
  inServiceList?: boolean;
  /** The line of a field in its file, or of the nearest parent that is there. */
  lineOf(path: FieldPath): number;
  /** A scalar as it was typed. */
  sourceOf(path: FieldPath): string | undefined;
  /** The keys that a mapping sets more than once. */
  repeatsIn(path: FieldPath): string[];
}

/** Far more than anybody writes, and far less than it takes to fill memory. */
const MAX_ALIASES = 10_000;

/** Parsing takes about a second for each MiB, so in a longer text only what may be a Service is parsed. */
const PARSE_ALL_BELOW = 2 ** 20;

/** kubectl reads YAML 1.1, in which `on` and `no` are booleans, but leaves dates, `1:30` and `e1` as text. */
function asKubectl(tags: yaml.Tags): yaml.Tags {
  return tags.flatMap((tag): yaml.Tags => {
    if (typeof tag === 'string' || tag.collection || !tag.test) return [tag];
    if (tag.format === 'TIME' || tag.tag.endsWith(':timestamp')) return [];
    if (!tag.tag.endsWith(':float')) return [tag];
    const startsLikeNumber = String.raw`^(?=[-+]?(\.?\d|\.[a-zA-Z]))`;
    return [{ ...tag, test: new RegExp(startsLikeNumber + tag.test.source) }];
  });
}

type Place = { node?: yaml.Node; offset: number };

/** Remembers each mapping's keys and each alias's target, since one document can have thousands of faults. */
function locator(document: yaml.Document): (path: FieldPath) => Place {
  const pairsOf = memoize((map: yaml.YAMLMap) => new Map(map.items.map((pair) => [String(pair.key), pair])));
  const targetOf = memoize((alias: yaml.Alias) => alias.resolve(document));
  return (path) => {
    let node = document.contents ?? undefined;
    let offset = node?.range?.[0] ?? 0;
    for (const step of path) {
      const pair = yaml.isMap(node) ? pairsOf(node).get(String(step)) : undefined;
      const next = (yaml.isSeq(node) ? node.items[Number(step)] : pair?.value) as yaml.Node | undefined;
      offset = ((pair?.key as yaml.Node | undefined) ?? next)?.range?.[0] ?? offset;
      node = yaml.isAlias(next) ? targetOf(next) : next;
    }
    return { node, offset };
  };
}

const LIKELY_CAUSES: [RegExp, string][] = [
  [/\{\{/, 'If this is a Helm template, pipe `helm template` to -f -.'],
  [/^```/m, 'Remove the Markdown fence around it.'],
  [/\u00A0/, 'It has no-break spaces, as text from a web page does. Replace them with plain ones.'],
  [/^[ \t]*\/\//m, 'Neither has comments that start with //.'],
];

function remedyFor({ code }: yaml.YAMLError, piece: string): string {
  if (code === 'BAD_ALIAS') return 'Put the value in quotes, as in "*".';
  return LIKELY_CAUSES.find(([sign]) => sign.test(piece))?.[1] ?? '';
}

function parse(file: string, { text: piece, inServiceList }: Piece, linesBefore: number): Parsed[] {
  const tooLarge = whyTooLarge(piece);
  if (tooLarge) {
    throw unreadable(
      `${file}:${linesBefore + 1}`,
      `This document ${tooLarge}. Split it, or pass only the Services.`,
    );
  }
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number): number => linesBefore + lineCounter.linePos(offset).line;
  const documents = yaml.parseAllDocuments(piece, {
    version: '1.1',
    customTags: asKubectl,
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  });
  return documents.map((document): Parsed => {
    const [error] = document.errors;
    if (error) {
      const why = `This is not valid YAML or JSON: ${error.message.slice(0, 200)}. ${remedyFor(error, piece)}`;
      throw unreadable(`${file}:${lineAt(error.pos[0])}`, why.trim());
    }
    const locate = locator(document);
    const lineOf = (path: FieldPath): number => lineAt(locate(path).offset);
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (reason) {
      const why = messageOf(reason).startsWith('Excessive alias')
        ? `Its aliases expand to more than ${MAX_ALIASES} values, like an alias bomb. Write the values out.`
        : `This is not valid YAML: ${messageOf(reason).slice(0, 200)}.`;
      throw unreadable(`${file}:${lineOf([])}`, why);
    }
    return {
      value,
      inServiceList,
      lineOf,
      sourceOf(path) {
        const { node } = locate(path);
        return yaml.isScalar(node) ? node.source : undefined;
      },
      repeatsIn(path) {
        const { node } = locate(path);
        const seen = new Set<string>();
        const keys = yaml.isMap(node) ? node.items.map(({ key }) => String(key)) : [];
        return uniq(keys.filter((key) => seen.has(key) || !seen.add(key)));
      },
    };
  });
}

/** A List's frame shows whether the List is complete. */
function mustParse({ text, isFrame, inServiceList }: Piece): boolean {
  if (isFrame) return true;
  return (inServiceList ? /\bmetadata\b/ : /kind["']?\s*:\s*["']?Service(List)?\b|[&]\w/).test(text);
}

export function* documentsOf({ file, text: whole }: TextFile): Generator<Parsed> {
  const text = whole.replaceAll(/^%YAML .*/gm, '');
  let [linesBefore, counted] = [0, 0];
  for (const piece of piecesOf(text)) {
    for (; counted < piece.offset; counted++) if (text[counted] === '\n') linesBefore++;
    if (text.length < PARSE_ALL_BELOW || mustParse(piece)) yield* parse(file, piece, linesBefore);
  }
}
