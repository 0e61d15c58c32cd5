import { describe, expect, test } from '@jest/globals';
import { Kube, SERVICES } from '../../shared/kube/api.ts';
import { World } from '../fake/world.ts';

function answering(...replies: [status: number, body: unknown][]) {
  const { clock, ctx } = new World({ nodes: 0 });
  const transport = async () => {
    const [status, body] = replies.length > 1 ? replies.shift()! : replies[0]!;
    async function* text() {
      yield typeof body === 'string' ? body : JSON.stringify(body);
    }
    return { status, body: text() };
  };
  return { kube: new Kube(transport, ctx), clock };
}

describe('"does not exist"', () => {
  const web = { namespace: 'default', name: 'web' };
  const status = (kind: string, name: string) => ({ kind: 'Status', code: 404, details: { kind, name } });

  test('is a 404 that names the Service', async () => {
    const { kube } = answering([404, status('services', 'web')]);
    expect(await kube.get(SERVICES, web)).toBeUndefined();
  });

  test.each<[string, number, unknown]>([
    ["a proxy's 404", 404, '<html>Not Found</html>'],
    ['a 404 for an unknown path', 404, { kind: 'Status', details: {} }],
    ['a 404 about something else', 404, status('namespaces', 'web')],
    ['a 403', 403, status('services', 'web')],
    ['an empty success', 200, {}],
    ['a cut-off answer', 200, '{"metadata":'],
  ])('is not %s', async (_, code, body) => {
    const { kube, clock } = answering([code, body]);
    await expect(clock.run(kube.get(SERVICES, web))).rejects.toThrow(/Kubernetes/);
  });

  test.each<[string, [number, unknown][]]>([
    [
      'its second page fails',
      [
        [200, { items: [], metadata: { resourceVersion: '1', continue: 'more' } }],
        [410, {}],
      ],
    ],
    ['it is not a list', [[200, {}]]],
  ])('does not follow from a list if %s', async (_, replies) => {
    const { kube, clock } = answering(...replies);
    await expect(clock.run(kube.list(SERVICES))).rejects.toThrow(/Kubernetes/);
  });
});
