import { expect, test } from '@jest/globals';
import { readFileSync } from 'node:fs';
import { MAX_USER_TAGS } from '../../shared/core/user-tags.ts';
import {
  type Annotation,
  ANNOTATIONS,
  AWS_PREFIX,
  UNSUPPORTED,
} from '../../shared/annotations/annotations.ts';
import { acceptedBy, defaultAttributes, knownAttributes } from '../../shared/annotations/attributes.ts';
import { displayName } from '../../shared/annotations/read.ts';
import { PAGE, withFreshTables } from '../docs/annotations.ts';

const page = readFileSync(PAGE, 'utf8');

test('the reference is what "npm run docs" would write', async () => {
  expect(page).toBe(await withFreshTables(page));
});

test('a table that has lost its marker is an error, not a silent gap', async () => {
  await expect(withFreshTables(page.replace('begin health', ''))).rejects.toThrow('begin health');
});

/** The body rows of the tables under these headings, without Markdown's escapes. */
function rowsUnder(...headings: string[]) {
  return headings.flatMap((heading) => {
    const section = page.split(/^#+ /m).find((each) => each.startsWith(`${heading}\n`)) ?? '';
    return section
      .split('\n')
      .filter((line) => /^\| `[^`]+` +\|/.test(line))
      .map((line) =>
        line
          .split('|')
          .slice(1, -1)
          .map((cell) => cell.trim().replaceAll('\\', '')),
      );
  });
}

const short = (name: string) => `\`${name.replace(AWS_PREFIX, '')}\``;

test('the reference has every annotation as it is declared, and no other', () => {
  const rows = rowsUnder(
    'Identity and placement',
    'Listeners and TLS',
    'Attributes and targets',
    'Health checks',
    'Access',
  );
  const declared = Object.values(ANNOTATIONS) as Annotation<unknown>[];
  expect(rows.filter((cells) => cells.length === 4)).toEqual(
    declared.map((each) => [short(displayName(each)), each.parser.accepts, each.default, each.help]),
  );
});

test('the reference gives the reason for every unsupported annotation', () => {
  expect(rowsUnder('Not supported')).toEqual(
    Object.entries(UNSUPPORTED).map(([name, why]) => [short(name), `It ${why}.`]),
  );
});

test.each([
  ['load-balancer', 'Load balancer attributes'],
  ['listener', 'Listener attributes'],
  ['target-group', 'Target group attributes'],
] as const)('the reference has every known %s attribute with its default', (owner, heading) => {
  const variants = [
    { scheme: 'internal', protocol: 'TCP', targetType: 'ip' },
    { scheme: 'internet-facing', protocol: 'UDP', targetType: 'instance' },
  ].map((traits) => defaultAttributes(owner, traits));
  const conditional = expect.stringContaining(', else ');
  const fallback = (key: string) => {
    const [one, other] = variants.map((defaults) => defaults[key]);
    return one === other ? one || 'empty' : conditional;
  };
  expect(rowsUnder(heading)).toEqual(
    knownAttributes(owner).map((key) => [`\`${key}\``, acceptedBy(owner, key), fallback(key)]),
  );
});

test('the reference gives the limit on tags', () => {
  expect(new Set(page.match(/\d+(?= tags)/g))).toContain(String(MAX_USER_TAGS));
});
