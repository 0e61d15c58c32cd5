import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { piped } from './files.ts';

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
