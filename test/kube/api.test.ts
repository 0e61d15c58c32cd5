import { describe, expect, test } from '@jest/globals';
import { SECOND } from '../../shared/core/clock.ts';
import { Kube, SERVICES } from '../../shared/kube/api.ts';
import { respond } from '../../demo/world/cluster.ts';
import { World } from '../../demo/world/world.ts';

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

describe('Retry-After', () => {
  /** A server that turns every request away for `seconds`, as API Priority and Fairness does. */
  async function listWhileBusy(status: number, retryAfter: string, seconds: number, deadline = Infinity) {
    const { clock, ctx, cluster } = new World({ nodes: 0 });
    const began = clock.now();
    cluster.intercept(async (_, proceed) =>
      clock.now() < began + seconds * SECOND
        ? { ...respond(status, 'Too many requests'), retryAfter }
        : proceed(),
    );
    const kube = new Kube(cluster.transport, { ...ctx, deadline: began + deadline * SECOND });
    const [{ status: outcome }] = await clock.run(Promise.allSettled([kube.list(SERVICES)]));
    return { outcome, asked: cluster.requests.map(({ time }) => Math.floor((time - began) / SECOND)) };
  }

  test.each([429, 503])('is waited for after a %d', async (status) => {
    expect(await listWhileBusy(status, '5', 8)).toEqual({ outcome: 'fulfilled', asked: [0, 5, 10] });
  });

  test('of one second carries a call through eight seconds of overload', async () => {
    expect(await listWhileBusy(429, '1', 8)).toMatchObject({ outcome: 'fulfilled' });
  });

  test.each([
    ['passes the deadline', '30', 20],
    ['is an hour', '3600', Infinity],
  ])('that %s fails the call at once', async (_, retryAfter, deadline) => {
    expect(await listWhileBusy(429, retryAfter, 5, deadline)).toEqual({ outcome: 'rejected', asked: [0] });
  });

  test('is not obeyed for ever', async () => {
    expect((await listWhileBusy(429, '1', Infinity)).asked).toHaveLength(10);
  });

  test.each(['soon', '-1', ''])('of "%s" leaves the usual backoff', async (retryAfter) => {
    expect((await listWhileBusy(429, retryAfter, Infinity)).asked).toHaveLength(4);
  });
});
