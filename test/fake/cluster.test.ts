import { expect, test } from '@jest/globals';
import type { KubeRequest } from '../../shared/kube/transport.ts';
import { VirtualClock } from '../../demo/world/clock.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';

const WEB = '/api/v1/namespaces/default/services/web';

function setUp() {
  const clock = new VirtualClock();
  const cluster = new FakeCluster(clock);
  const read = async (request: KubeRequest) => {
    const { status, body } = await cluster.transport(request);
    let text = '';
    for await (const chunk of body) text += chunk;
    return {
      status,
      lines: text
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    };
  };
  const get = (path: string) => read({ method: 'GET', path });
  const patch = (path: string, body: object) =>
    read({ method: 'PATCH', path: `${path}/status`, body: JSON.stringify(body) });
  return { clock, cluster, get, patch };
}

test('a Service stays until its last finalizer goes, and takes no new one meanwhile', async () => {
  const { cluster, get, patch } = setUp();
  cluster.apply(serviceManifest('web'));
  await patch(WEB, { metadata: { finalizers: ['a/a'] } });
  await patch(WEB, { metadata: { finalizers: ['b/b'] } });
  cluster.delete('web');
  expect((await patch(WEB, { metadata: { finalizers: ['c/c'] } })).status).toBe(422);
  await patch(WEB, { metadata: { '$deleteFromPrimitiveList/finalizers': ['a/a'] } });
  expect(cluster.service('web')!.metadata.finalizers).toEqual(['b/b']);
  await patch(WEB, { metadata: { '$deleteFromPrimitiveList/finalizers': ['b/b'] } });
  expect(await get(WEB)).toMatchObject({
    status: 404,
    lines: [{ details: { kind: 'services', name: 'web' } }],
  });
});

test('a patch with a stale uid or version is refused, and one that changes nothing keeps the version', async () => {
  const { cluster, patch } = setUp();
  const { metadata } = cluster.apply(serviceManifest('web'));
  expect((await patch(WEB, { metadata: { uid: 'other' } })).status).toBe(422);
  expect((await patch(WEB, { metadata: { resourceVersion: '1' } })).status).toBe(409);
  await patch(WEB, { metadata: { uid: metadata.uid }, spec: { type: 'ClusterIP' } });
  expect(cluster.service('web')).toMatchObject({ metadata, spec: { type: 'LoadBalancer' } });
});

test('TCP and UDP share a node port only when created together', () => {
  const { cluster } = setUp();
  const ports = [
    { name: 'tcp', port: 53 },
    { name: 'udp', port: 53, protocol: 'UDP' },
  ];
  const nodePorts = (name: string) =>
    new Set(cluster.apply(serviceManifest(name, { ports })).spec.ports.map((port: any) => port.nodePort));
  cluster.apply(serviceManifest('later', { ports: ports.slice(0, 1) }));
  expect([nodePorts('together').size, nodePorts('later').size]).toEqual([1, 2]);
});

test('a watch replays from its version, gets 410 after compaction, and is silent after a restore', async () => {
  const { clock, cluster, get } = setUp();
  const watch = (version: number) =>
    get(`/api/v1/services?watch=true&timeoutSeconds=10&resourceVersion=${version}`);
  const snapshot = cluster.snapshot();
  cluster.apply(serviceManifest('web'));
  expect((await clock.run(watch(snapshot.version))).lines).toMatchObject([{ type: 'ADDED' }]);
  cluster.compact();
  expect((await clock.run(watch(snapshot.version))).lines).toMatchObject([
    { type: 'ERROR', object: { code: 410 } },
  ]);
  const open = watch(cluster.store.version);
  await clock.advance(1000);
  cluster.restore(snapshot);
  for (const name of ['a', 'b', 'c']) cluster.apply(serviceManifest(name));
  expect((await clock.run(open)).lines).toEqual([]);
});

test("a gated pod's endpoint turns ready when its gate does", async () => {
  const { cluster, get, patch } = setUp();
  cluster.apply(serviceManifest('web'));
  cluster.addPod({ name: 'web-1', labels: { app: 'web' }, addresses: ['10.0.96.5'], gates: ['x/gate'] });
  const path =
    '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices?labelSelector=kubernetes.io%2Fservice-name%3Dweb';
  const slices = async () => (await get(path)).lines[0].items;
  expect(await slices()).toMatchObject([
    { ports: [{ port: 8080 }], endpoints: [{ conditions: { ready: false } }] },
  ]);
  await patch('/api/v1/namespaces/default/pods/web-1', {
    status: { conditions: [{ type: 'x/gate', status: 'True' }] },
  });
  expect(await slices()).toMatchObject([{ endpoints: [{ conditions: { ready: true } }] }]);
  expect((await get('/api/v1/namespaces/kube-system')).lines).toMatchObject([
    { metadata: { uid: cluster.uid } },
  ]);
});
