import { afterAll, describe, expect, test } from '@jest/globals';
import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { ConfigurationError } from '../../shared/core/failure.ts';
import { readManifests } from '../../shared/commands/plan/manifests/read.ts';
import { piped } from './files.ts';

const WEB = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    berth/deletion-policy: retain
    owner: "Zoë {edge}"
spec:
  type: LoadBalancer
  ports:
    - port: 80
`;
const web = parse(WEB);
const MAP =
  'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: notes}\ndata:\n  a: |\n    ---\n    kind: Service\n';

const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const withAnnotation = (line: string) => WEB.replace('berth/deletion-policy: retain', line);

const scratch = mkdtempSync(join(tmpdir(), 'berth-manifests-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function write(path: string, text: string) {
  mkdirSync(dirname(join(scratch, path)), { recursive: true });
  writeFileSync(join(scratch, path), text);
  return join(scratch, path);
}

test.each<[string, string | Buffer, number]>([
  ['plain YAML', WEB, 1],
  ['CRLF', `# web\n${WEB}`.replaceAll('\n', '\r\n'), 2],
  ['a byte-order mark', `\uFEFF${WEB}`, 1],
  ["PowerShell's UTF-16", utf16(`\uFEFF${WEB.replaceAll('\n', '\r\n')}`), 1],
  ['big-endian UTF-16', utf16(`\uFEFF${WEB}`).swap16(), 1],
  ['joined files with marks', `\uFEFF${MAP}\uFEFF---\n${WEB}`, 9],
  ['empty documents', `---\n---\n# nothing\n---\n${WEB}...\n---`, 5],
  ['a directive', `%YAML 1.2\n---\n${WEB}`, 3],
  ["Helm's output", `---\n# Source: a/map.yaml\n${MAP}---\n# Source: a/web.yaml\n${WEB}`, 12],
  ["Knative's Service beside it", `apiVersion: serving.knative.dev/v1\nkind: Service\n---\n${WEB}`, 4],
  ['a List', `kind: List\nitems:\n- null\n- ${WEB.replaceAll('\n', '\n  ')}`, 4],
  [
    'a ServiceList',
    JSON.stringify({ apiVersion: 'v1', kind: 'ServiceList', items: [{ ...web, kind: undefined }] }),
    1,
  ],
  ['JSON with tabs', JSON.stringify(web, null, '\t'), 1],
  ['a JSON array', JSON.stringify([web], null, 2), 2],
  ['a stream of JSON', `${JSON.stringify(parse(MAP))}\n${JSON.stringify(web)}\n`, 2],
  [
    'anchors and merge keys',
    `x: &base {type: LoadBalancer}\n${WEB.replace('type: LoadBalancer', '<<: *base')}`,
    1,
  ],
  ['empty fields', WEB.replace('spec:', '  namespace: ""\nstatus: {}\nspec:\n  loadBalancerIP:'), 1],
  ['megabytes of other kinds before it', `${`${MAP}  b: ${'x'.repeat(2 ** 20)}\n---\n`.repeat(2)}${WEB}`, 19],
])('reads %s', async (_, content, line) => {
  const manifests = await piped(content);
  expect(manifests).toMatchObject([{ file: '<stdin>', line, name: 'web', errors: [], warnings: [] }]);
  expect(manifests[0]!.object).toEqual(web);
});

describe('an annotation that is not a string', () => {
  test.each(['true', 'False', 'on', 'no', '443', '010', '1.50', '1e3'])(
    '%s is reported on its line',
    async (typed) => {
      const [manifest] = await piped(`${MAP}---\n${withAnnotation(`a: ${typed}`)}`.replaceAll('\n', '\r\n'));
      expect(manifest!.errors).toEqual([{ line: 14, message: expect.stringContaining(`Write "${typed}".`) }]);
    },
  );

  test('a list is reported on its line', async () => {
    const [manifest] = await piped(withAnnotation('a: [80, 443]'));
    expect(manifest!.errors).toEqual([{ line: 6, message: expect.stringContaining('is a list') }]);
  });

  test.each(['2026-12-25', '1:30', 'e1', '.', '10.0.0.1', '200-399', '80,443', ''])(
    '"%s" is text to kubectl',
    async (typed) => {
      const [manifest] = await piped(withAnnotation(`a: ${typed}`));
      expect(manifest).toMatchObject({ errors: [], object: { metadata: { annotations: { a: typed } } } });
    },
  );
});

test.each([
  ['port: 80', 'port: "80"', 11, 'spec.ports[0].port is "80", and must be a port number'],
  ['port: 80', 'port: 80\n      targetPort: "8080"', 12, 'spec.ports[0].targetPort is "8080"'],
  ['port: 80', 'port: 80\n      protocol: tcp', 12, 'must be one of TCP, UDP, SCTP'],
  ['port: 80', '{port: 80, name: a}\n    - port: 81', 12, 'spec.ports[1].name is missing'],
  ['port: 80', '{port: 80, name: a}\n    - {port: 80, name: b}', 12, 'once for each protocol'],
  ['- port: 80', 'port: 80', 10, 'spec.ports is a mapping, and must be a list'],
  ['LoadBalancer', 'Loadbalancer', 9, 'spec.type is "Loadbalancer"'],
  ['name: web', 'name: Web', 4, 'lower-case'],
  ['  name: web\n', '', 3, 'metadata.name is missing'],
  ['kind: Service', 'kind: service', 2, 'must be Service'],
  ['kind: Service', 'kind: Servcie', 2, 'must be Service'],
])('says what Kubernetes would refuse in %j as %j', async (right, wrong, line, says) => {
  const [manifest] = await piped(WEB.replace(right, wrong));
  expect(manifest!.errors).toEqual([{ line, message: expect.stringContaining(says) }]);
  expect(manifest!.object).toBeUndefined();
});

test('warns of a repeated annotation, of which the last wins', async () => {
  const [manifest] = await piped(withAnnotation('berth/a: one\n    berth/a: two'));
  expect(manifest!.object?.metadata?.annotations?.['berth/a']).toBe('two');
  expect(manifest!.warnings).toEqual([{ line: 7, message: expect.stringContaining('set twice') }]);
});

test('warns of a misspelt field', async () => {
  const [manifest] = await piped(`${WEB}  loadBalancerSourceRange: [10.0.0.0/8]\n`);
  expect(manifest!.warnings).toEqual([
    { line: 12, message: expect.stringContaining('is loadBalancerSourceRanges') },
  ]);
});

describe('refuses', () => {
  const bomb = Array.from({ length: 12 }, (_, level) => {
    const items = Array<string>(9).fill(level === 0 ? 'x' : `*a${level - 1}`);
    return `a${level}: &a${level} [${items.join(', ')}]\n`;
  }).join('');
  const mergeBomb = Array.from({ length: 30 }, (_, level) =>
    level === 0 ? 'a0: &a0 {x: 1}\n' : `a${level}: &a${level} {<<: [*a${level - 1}, *a${level - 1}]}\n`,
  ).join('');

  test.each<[string, string | Buffer, RegExp]>([
    ['an alias bomb', `${WEB}---\n${bomb}`, /^<stdin>:13: .*alias bomb/],
    ['a bomb of merge keys', mergeBomb, /^<stdin>:1: .*alias bomb/],
    [
      'broken YAML, by line',
      `${MAP}---\n${WEB.replace('  type', '\ttype')}`,
      /^<stdin>:17: This is not valid YAML/,
    ],
    ['an unquoted star', withAnnotation('a: *'), /^<stdin>:6: .*Put the value in quotes/],
    ['JSON that is cut off', JSON.stringify(web).slice(0, -1), /^<stdin>:1: This is not valid YAML or JSON/],
    ['a template that is not rendered', `{{- if .Values.on }}\n${WEB}{{- end }}\n`, /helm template/],
    ['a Markdown fence', `\`\`\`yaml\n${WEB}\`\`\`\n`, /Markdown fence/],
    ['no-break spaces', WEB.replace(': ', ':\u00A0'), /no-break spaces/],
    ['endless nesting', `kind: Service\na: ${'['.repeat(50_000)}`, /^<stdin>:\d+: /],
    ['no input', '', /holds no Kubernetes object/],
    [
      'UTF-16 with no byte-order mark, as kubectl does',
      utf16(WEB),
      /not text. Save it as YAML or JSON, in UTF-8/,
    ],
    ['an archive', Buffer.from([0x1f, 0x8b, 8, 0, 0, 0]), /not text/],
    ['more than 32 MiB in a pipe', Buffer.alloc(2 ** 25 + 1, '#'), /larger than 32 MiB/],
  ])('%s', async (_, content, message) => {
    const reading = piped(content);
    await expect(reading).rejects.toThrow(ConfigurationError);
    await expect(reading).rejects.toThrow(message);
  });

  test('a file of more than 32 MiB', async () => {
    const path = write('large.yaml', WEB);
    truncateSync(path, 2 ** 32);
    await expect(readManifests([path])).rejects.toThrow(`${path}: It is larger than 32 MiB`);
  });

  test('a path that is not there, and a directory without manifests', async () => {
    await expect(readManifests([join(scratch, 'typo.yaml')])).rejects.toThrow(
      /typo.yaml: There is no such file/,
    );
    await expect(readManifests([dirname(write('bare/README.md', WEB))])).rejects.toThrow('holds no .yaml');
  });
});

test('reads a directory and those under it in order, passing over hidden and other files', async () => {
  const expected = [
    write('app/a.yml', WEB),
    write('app/b/c.YAML', WEB),
    write('app/d.json', JSON.stringify(web)),
  ];
  for (const other of ['app/.git/e.yaml', 'app/notes.txt']) write(other, WEB);
  write('app/values.yaml', 'replicas: 2\n');
  write('app/empty.yaml', '');
  expect((await readManifests([join(scratch, 'app')])).map(({ file }) => file)).toEqual(expected);
});
