import { describe, expect, test } from '@jest/globals';
import { eventBus } from '../../shared/aws/eventbridge.ts';
import { sqsQueue } from '../../shared/aws/sqs.ts';
import { Kube, SERVICES } from '../../shared/kube/api.ts';
import { parseKubeconfig } from '../../shared/kube/kubeconfig.ts';
import { World } from '../fake/world.ts';

function answering(...replies: [status: number, body: unknown][]) {
  const { clock, budget } = new World({ nodes: 0 });
  const transport = async () => {
    const [status, body] = replies.length > 1 ? replies.shift()! : replies[0]!;
    async function* text() {
      yield typeof body === 'string' ? body : JSON.stringify(body);
    }
    return { status, body: text() };
  };
  return { kube: new Kube(transport, budget), clock };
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

describe('a kubeconfig from a secret', () => {
  const kubeconfig = (user: string, server = 'https://api.example.com') => `
current-context: b
contexts: [{ name: a, context: { cluster: x, user: x } }, { name: b, context: { cluster: c, user: u } }]
clusters: [{ name: c, cluster: { server: "${server}", certificate-authority-data: Q0E= } }]
users: [{ name: u, user: ${user} }]`;

  test('gives the current context with its token or certificate', () => {
    expect(parseKubeconfig(kubeconfig('{ token: SECRET }'))).toMatchObject({
      server: 'https://api.example.com',
      options: { ca: Buffer.from('CA'), headers: { authorization: 'Bearer SECRET' } },
    });
    const { options } = parseKubeconfig(
      kubeconfig('{ client-certificate-data: QQ==, client-key-data: Qg== }'),
    );
    expect(options).toMatchObject({ cert: Buffer.from('A'), key: Buffer.from('B') });
  });

  test.each([
    [kubeconfig('{ token: SECRET'), /is not a kubeconfig/],
    [kubeconfig('{ token: [SECRET] }'), /is not a kubeconfig/],
    [kubeconfig('{ exec: { command: SECRET } }'), /exec plugins cannot run here/],
    [kubeconfig('{ token: SECRET }', 'http://api.example.com'), /not https/],
  ])('number %# is refused without being quoted', (text, why) => {
    expect(() => parseKubeconfig(text)).toThrow(why);
    expect(() => parseKubeconfig(text)).not.toThrow(/SECRET/);
  });
});

describe('entries that fail in a call that succeeds', () => {
  const names = Array.from({ length: 25 }, (_, index) => `app-${index}`);

  function sending(service: 'sqs' | 'events', failures: number) {
    const { cloud, clock, budget } = new World({ nodes: 0 });
    const accepted: string[] = [];
    cloud.onMessage = (_, entry) => void accepted.push(entry.MessageBody!);
    cloud.onEvent = (entry) => void accepted.push(JSON.parse(entry.Detail!).name);
    cloud.failsEntry = (_, entry) => JSON.stringify(entry).includes('app-13') && failures-- > 0;
    const { sqs, events } = cloud.clients();
    const sent =
      service === 'sqs'
        ? sqsQueue(sqs, 'https://sqs.invalid/1/delay').send(
            names.map((body) => ({ body })),
            budget,
          )
        : eventBus(events, 'bus').publish(
            names.map((name) => ({
              'detail-type': 'Service Changed',
              detail: { cluster: 'prod', namespace: 'default', name },
            })),
            budget,
          );
    return { accepted, sent: clock.run(sent) };
  }

  test.each(['sqs', 'events'] as const)('are sent to %s again, and no others are', async (service) => {
    const { accepted, sent } = sending(service, 2);
    await sent;
    expect(accepted.toSorted()).toEqual(names.toSorted());
  });

  test.each(['sqs', 'events'] as const)('fail the send to %s if they never get through', async (service) => {
    await expect(sending(service, Infinity).sent).rejects.toThrow(/Internal/);
  });
});
