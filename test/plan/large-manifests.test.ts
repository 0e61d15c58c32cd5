import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { ConfigurationError } from '../../shared/core/failure.ts';
import { piped } from './files.ts';

// `npm run bench -- manifests` measures the memory that input within these limits takes.

const service = (name: string, port: number | string = 80) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { type: 'LoadBalancer', ports: [{ port }] },
});

describe('a List that is larger than a document may be is read item by item', () => {
  const notes = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    data: { a: `- x\n"}]\\\n${'x'.repeat(3 * 2 ** 20)}` },
  };
  const items = [notes, service('first'), notes, notes, service('last', 'eighty')].map((each) =>
    structuredClone(each),
  );
  const list = { apiVersion: 'v1', items, kind: 'List', metadata: { resourceVersion: '' } };
  const kindless = items.map((item) =>
    'spec' in item ? { ...item, kind: undefined, apiVersion: undefined } : item,
  );

  test.each([
    ["kubectl's YAML", stringify(list, { indentSeq: false })],
    ['indented YAML after another document', `kind: Other\n---\n${stringify(list)}`],
    ['a YAML array', stringify(items)],
    ["kubectl's JSON", JSON.stringify(list, null, 4)],
    ['a JSON array', JSON.stringify(items, null, 2)],
    [
      "the API server's ServiceList",
      JSON.stringify({ ...list, kind: 'ServiceList', items: kindless }, null, 1),
    ],
    ['its items as jq prints them', items.map((item) => JSON.stringify(item, null, 2)).join('\n')],
    ['its items with nothing between them', items.map((item) => JSON.stringify(item)).join('')],
    ['its items as YAML documents', items.map((item) => stringify(item)).join('---\n')],
  ])('%s', async (_, text) => {
    const line = text.slice(0, text.indexOf('eighty')).split('\n').length;
    expect(await piped(text)).toMatchObject([
      { name: 'first', errors: [], object: service('first') },
      {
        name: 'last',
        errors: [{ line, message: expect.stringContaining('spec.ports[0].port is "eighty"') }],
      },
    ]);
  });

  test('unless it is cut off', async () => {
    await expect(piped(JSON.stringify(list).slice(0, -1))).rejects.toThrow('not valid YAML or JSON');
  });

  test('unless one item is too large', async () => {
    const text = `items:\n- kind: Other\n- a: ${'x'.repeat(2 ** 23)}`;
    await expect(piped(text)).rejects.toThrow(/:3: .*larger than 8 MiB/);
  });
});

test('of the many faults of one Service, twenty are listed and the rest counted', async () => {
  const [manifest] = await piped(stringify({ ...service('web'), spec: { ports: Array(30).fill(80) } }));
  expect(manifest!.errors.slice(19)).toMatchObject([{ line: 26 }, { message: 'And 10 more.' }]);
});

test('annotations of more than 256 KiB are reported, as Kubernetes would refuse them', async () => {
  const metadata = { name: 'web', annotations: { a: 'x'.repeat(256 * 1024) } };
  const [manifest] = await piped(JSON.stringify({ ...service('web'), metadata }));
  expect(manifest!.errors).toEqual([{ line: 1, message: expect.stringContaining('at most 256 KiB') }]);
});

const SERVICE = stringify(service('web'));

test.each([
  [
    'two million brackets',
    `kind: Service\na: ${'['.repeat(2_000_000)}`,
    /:1: .*more than 500,000 YAML tokens/,
  ],
  [
    'a string of 8 MiB',
    `${SERVICE}---\nkind: Service\na: ${'1,'.repeat(2 ** 22)}`,
    /:9: .*larger than 8 MiB/,
  ],
  ['too many documents', '---\n'.repeat(100_001), /more than 100,000 documents/],
  ['too many Services', `[${'{kind: Service},'.repeat(10_001)}]`, /more than 10,000 Services/],
  [
    'Services that aliases make enormous',
    `x: &a ${'x'.repeat(2 ** 20)}\nitems: [${'{kind: Service, spec: {loadBalancerIP: *a}},'.repeat(100)}]`,
    /more than 1,000,000 values/,
  ],
  ['a Service that contains itself', `${SERVICE}  selector: &a {b: *a}\n`, /more than 1,000,000 values/],
])('%s is refused, with the limit', async (_, text, message) => {
  const reading = piped(text);
  await expect(reading).rejects.toThrow(ConfigurationError);
  await expect(reading).rejects.toThrow(message);
});
