import { expect, test } from '@jest/globals';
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
