import { attempt, memoize, uniq } from 'es-toolkit';
import * as yaml from 'yaml';
import { messageOf } from '../../../core/failure.ts';
import { type TextFile, unreadable } from './files.ts';
import { type Syntax, syntaxOf } from './syntax.ts';

export type FieldPath = readonly PropertyKey[];

/** One YAML or JSON document. */
export interface Parsed extends Pick<Syntax, 'inServiceList'> {
  value: unknown;
  /** The line of a field in its file, or of the nearest parent that is there. */
  lineOf(path: FieldPath): number;
  /** A scalar as it was typed. */
  sourceOf(path: FieldPath): string | undefined;
  /** The keys that a mapping sets more than once. */
  repeatsIn(path: FieldPath): string[];
}

/** Stops an alias bomb before it fills the memory. Real manifests have far fewer aliases. */
const MAX_ALIASES = 10_000;
const ALIAS_REMEDY = ` Each alias needs an earlier anchor, and more than ${MAX_ALIASES} values from aliases count as an alias bomb. Write the values out.`;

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

function remedyFor({ code }: yaml.YAMLError, source: string): string {
  if (code === 'BAD_ALIAS') return 'Put the value in quotes, as in "*".';
  return LIKELY_CAUSES.find(([sign]) => sign.test(source))?.[1] ?? '';
}

const OPTIONS = { version: '1.1', customTags: asKubectl, uniqueKeys: false, logLevel: 'error' } as const;

export function* documentsOf(input: TextFile): Generator<Parsed> {
  const { file } = input;
  const lines = new yaml.LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  for (const { token, source, inServiceList } of syntaxOf(input, lines)) {
    const [document] = new yaml.Composer(OPTIONS).compose([token], true);
    if (!document) continue;
    const [error] = document.errors;
    if (error) {
      const why = `This is not valid YAML or JSON: ${error.message.slice(0, 200)}. ${remedyFor(error, source)}`;
      throw unreadable(`${file}:${lineAt(error.pos[0])}`, why.trim());
    }
    const locate = locator(document);
    const lineOf = (path: FieldPath): number => lineAt(locate(path).offset);
    const [fault, value] = attempt((): unknown => document.toJS({ maxAliasCount: MAX_ALIASES }));
    if (fault) {
      // yaml throws a ReferenceError for either mistake with an alias.
      const remedy = fault instanceof ReferenceError ? ALIAS_REMEDY : '';
      throw unreadable(
        `${file}:${lineOf([])}`,
        `This is not valid YAML: ${messageOf(fault).slice(0, 200)}.${remedy}`,
      );
    }
    yield {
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
  }
}
