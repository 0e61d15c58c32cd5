import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { planLive, type PreviewScope } from '../../shared/commands/plan/live.ts';
import type { PlanReport } from '../../shared/commands/plan/report.ts';
import { renderReport } from '../../cli/output/plan.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { World } from '../../demo/world/world.ts';
import { manifestsOf, messages } from './files.ts';

let world: World;
beforeEach(() => void (world = new World({ nodes: 2 })));
afterEach(() => world.stop());

/** Every plan in this file is also checked to write nothing. */
async function plan(scope: PreviewScope = { kind: 'all' }) {
  const [writes, requests] = [world.cloud.writes.length, world.cluster.requests.length];
  const report = await world.clock.run(planLive(world.runtime, world.ctx, scope));
  expect(world.cloud.writes.slice(writes)).toEqual([]);
  expect(world.cluster.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
  return report;
}

const planFile = async (...objects: object[]) =>
  plan({ kind: 'manifests', manifests: await manifestsOf(...objects), namespace: 'default' });

/** Lets berth serve the Services, and then stops it. */
async function serve(...manifests: ReturnType<typeof serviceManifest>[]) {
  for (const manifest of manifests) world.cluster.apply(manifest);
  await world.start();
  await world.stop();
}

const changesIn = ({ services, cluster }: PlanReport) => [
  ...services.flatMap(({ changes }) => changes),
  ...cluster,
];
const headings = (report: PlanReport) => changesIn(report).map(({ action, kind }) => `${action} ${kind}`);
const fields = (report: PlanReport) => changesIn(report).flatMap((change) => change.fields);
const verdicts = ({ services }: PlanReport) => services.map(({ service, action }) => `${service} ${action}`);
const nodePortOf = (key: string): number => world.cluster.service(key)!.spec.ports[0].nodePort;

describe('for live Services', () => {
  test('names exactly the resources that berth then creates, after which nothing is left to do', async () => {
    world.cluster.apply(serviceManifest('web'));
    const names = () => {
      const { loadBalancers, targetGroups, securityGroups } = world.cloud;
      return [...loadBalancers.all(), ...targetGroups.all(), ...securityGroups.all()].map(({ name }) => name);
    };
    const before = names();
    const report = await plan();
    await serve();

    const planned = changesIn(report).filter(
      ({ action, kind }) => action === 'create' && kind !== 'listener',
    );
    expect(planned.map(({ name }) => name).sort()).toEqual(
      names()
        .filter((name) => !before.includes(name))
        .sort(),
    );
    expect(report.summary).toMatchObject({ create: 5, change: 1, delete: 0 });
    expect(report.cluster[1]).toMatchObject({ id: world.cloud.layout.nodeGroupId, fields: { length: 3 } });
    expect(renderReport(await plan(), {})).toBe('No changes. Services: 1 unchanged.\n');
  });

  test('shows drift by value', async () => {
    await serve(serviceManifest('web'));
    const { instanceId } = launchNode(world);
    world.cloud.elb.ModifyTargetGroup({
      TargetGroupArn: world.cloud.targetGroups.all()[0]!.id,
      HealthCheckPath: '/',
    });
    expect(fields(await plan())).toEqual([
      { name: 'target', to: `${instanceId}:${nodePortOf('web')}` },
      { name: 'health check', from: 'HTTP on 10256 /', to: 'HTTP on 10256 /healthz' },
    ]);
  });

  test("keeps to a namespace or to names, and leaves out others' Services unless named", async () => {
    await serve(
      serviceManifest('a/web'),
      serviceManifest('b/web'),
      serviceManifest('b/old', { loadBalancerClass: undefined }),
    );
    const named = (name: string): PreviewScope => ({ kind: 'named', names: [{ namespace: 'b', name }] });
    expect(verdicts(await plan())).toEqual(['a/web none', 'b/web none']);
    expect(verdicts(await plan({ kind: 'all', namespace: 'b' }))).toEqual(['b/web none']);
    expect(verdicts(await plan(named('old')))).toEqual(['b/old skip']);
    await expect(plan(named('typo'))).rejects.toThrow('There is no Service b/typo');
  });

  test('the last Service takes the backend group and the node rules with it, and an earlier one does not', async () => {
    await serve(serviceManifest('a/web'), serviceManifest('b/web'));
    const own = ['delete load-balancer', 'delete target-group', 'delete security-group'];
    world.cluster.delete('a/web');
    expect(headings(await plan())).toEqual(own);
    expect(fields(await plan())).toEqual([{ name: 'DNS name', from: world.cluster.hostname('a/web') }]);
    world.cluster.delete('b/web');
    expect(headings(await plan({ kind: 'all', namespace: 'a' }))).toEqual(own);
    expect(headings(await plan())).toEqual([
      ...own,
      ...own,
      'change security-group',
      'delete security-group',
    ]);
  });

  test('an orphan is shown as deleted, once the grace period is over', async () => {
    await serve(serviceManifest('web'));
    world.cluster.forceDelete('web');
    const [orphan] = (await plan()).services;
    expect(orphan!.action).toBe('delete');
    expect(messages(orphan!.notes).join(' ')).toMatch(/does not exist.*grace period/);
  });

  test('a retained NLB loses only its targets, and its successor creates nothing', async () => {
    const retained = serviceManifest(
      'web',
      { ports: [{ port: 80, nodePort: 30080 }] },
      { 'berth/deletion-policy': 'retain' },
    );
    await serve(retained);
    world.cluster.delete('web');
    const report = await plan();
    expect(verdicts(report)).toEqual(['default/web retain']);
    expect(report.summary).toMatchObject({ create: 0, delete: 0 });
    expect(fields(report).filter(({ name, to }) => name === 'target' && !to)).toHaveLength(2);

    await serve();
    expect(verdicts(await plan())).toEqual(['default/web none']);
    const successor = await planFile(retained);
    expect(successor.summary).toMatchObject({ create: 0, delete: 0 });
    expect(fields(successor)).toContainEqual({
      name: 'tag berth/service-uid',
      from: expect.any(String),
      to: '(known after apply)',
    });
  });

  test('warns that a rebuilt NLB has a new name', async () => {
    await serve(serviceManifest('web'));
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: world.cloud.loadBalancers.all()[0]!.id });
    expect(messages((await plan()).services[0]!.warnings)).toEqual([expect.stringContaining('new DNS name')]);
  });

  test("many Services stay within ELB's rate limit", async () => {
    await serve(...Array.from({ length: 30 }, (_, index) => serviceManifest(`web-${index}`)));
    world.cloud.throttling = true;
    const earlier = world.cloud.calls.length;
    expect((await plan()).services).toHaveLength(30);
    expect(world.cloud.calls.slice(earlier).filter(({ error }) => error)).toEqual([]);
  });

  test('a cluster that does not answer is an error, never a plan to delete', async () => {
    await serve(serviceManifest('web'));
    world.cluster.outage(403);
    await expect(plan()).rejects.toThrow(/403|forbidden/i);
  });
});

describe('for a manifest', () => {
  const http = { name: 'http', port: 80, targetPort: 8080 };

  test('a new Service shows every source range, and no invented node port or rule', async () => {
    const loadBalancerSourceRanges = Array.from({ length: 9 }, (_, index) => `10.${index}.0.0/16`);
    const report = await planFile(
      serviceManifest('web', { loadBalancerSourceRanges, externalTrafficPolicy: 'Local' }),
    );
    const text = renderReport(report, {});
    for (const range of loadBalancerSourceRanges) expect(text).toContain(`+ inbound = tcp 80 from ${range}`);
    expect(text).toContain('+ target group (new, for port 80)');
    expect(text).toContain('TCP to node port (known after apply)');
    expect(text).toContain('HTTP on (known after apply) /healthz');
    expect(JSON.stringify(report)).not.toMatch(/\d{13}|0-65535/);
  });

  test('one that is applied already changes nothing, though it names no node port', async () => {
    const manifest = serviceManifest('web', { externalTrafficPolicy: 'Local' });
    await serve(manifest);
    expect(changesIn(await planFile(manifest))).toEqual([]);
  });

  test('a port keeps its node port when it is renamed or renumbered', async () => {
    await serve(serviceManifest('web'));
    expect(changesIn(await planFile(serviceManifest('web', { ports: [{ ...http, name: 'www' }] })))).toEqual(
      [],
    );
    expect(fields(await planFile(serviceManifest('web', { ports: [{ ...http, port: 81 }] })))).toContainEqual(
      {
        name: 'traffic',
        to: `TCP to node port ${nodePortOf('web')}`,
      },
    );
  });

  test('TLS on a port is a change in place', async () => {
    await serve(serviceManifest('web'));
    const certificate = world.cloud.addCertificate();
    const report = await planFile(serviceManifest('web', {}, { 'ssl-cert': certificate }));
    expect(headings(report)).toEqual(['change listener']);
    expect(fields(report)).toContainEqual({ name: 'protocol', from: 'TCP', to: 'TLS' });
    expect(fields(report)).toContainEqual({ name: 'default certificate', to: certificate });
  });

  test('a new target port moves the pods to it', async () => {
    const ip = { 'nlb-target-type': 'ip' };
    const { address } = launchPod(world, { name: 'web-1', labels: { app: 'web' } });
    const fresh = await planFile(serviceManifest('web', {}, ip));
    expect(messages(fresh.services[0]!.notes)).toContainEqual(
      expect.stringContaining('known only after apply'),
    );
    await serve(serviceManifest('web', {}, ip));
    const report = await planFile(serviceManifest('web', { ports: [{ ...http, targetPort: 9090 }] }, ip));
    expect(headings(report).sort()).toEqual([
      'change listener',
      'create listener',
      'create target-group',
      'delete listener',
      'delete target-group',
    ]);
    expect(fields(report)).toContainEqual({ name: 'target', to: `${address}:9090` });
    expect(messages(report.services[0]!.notes)).toContainEqual(
      expect.stringMatching(/^Port 80 is moving to .*pod port 9090.*serves until the new one is healthy/),
    );
  });

  test('what kubectl applied before is removed, and what others set stays', async () => {
    const earlier = serviceManifest('web', {}, { 'additional-resource-tags': 'team=edge' });
    const live = serviceManifest(
      'web',
      { loadBalancerSourceRanges: ['10.0.0.0/8'] },
      {
        'additional-resource-tags': 'team=edge',
        'healthcheck-interval': '20',
        'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(earlier),
      },
    );
    await serve(live);
    const report = await planFile(serviceManifest('web'));
    expect(new Set(fields(report).map((field) => JSON.stringify(field)))).toEqual(
      new Set(['{"name":"tag","from":"team"}']),
    );
    expect(messages(report.services[0]!.notes)).toEqual([
      expect.stringMatching(/healthcheck-interval, the source ranges/),
    ]);
  });

  test.each([
    ['another scheme', {}, { scheme: 'internet-facing' }, 'needs a new NLB'],
    ['another class', { loadBalancerClass: 'service.k8s.aws/nlb' }, {}, 'does not let it change in place'],
    ['a subnet that is not there', {}, { subnets: 'nowhere' }, 'nowhere'],
    [
      'UDP added to a TCP port',
      { ports: [http, { ...http, name: 'quic', protocol: 'UDP' }] },
      {},
      'and (known after apply). Give both the same nodePort',
    ],
  ])('%s is refused, and nothing is deleted', async (_, spec, annotations, says) => {
    await serve(serviceManifest('web'));
    const report = await planFile(serviceManifest('web', spec, annotations));
    expect(messages(report.services[0]!.errors)).toEqual([expect.stringContaining(says)]);
    expect(report.summary).toMatchObject({ refused: 1, create: 0, change: 0, delete: 0 });
  });

  test("a peer's live Service cannot take berth's class", async () => {
    world.cluster.apply(serviceManifest('web', { loadBalancerClass: undefined }));
    const report = await planFile(serviceManifest('web'));
    expect(messages(report.services[0]!.errors)).toEqual([
      expect.stringContaining('from none to "berth/nlb"'),
    ]);
    expect(changesIn(report)).toEqual([]);
  });

  test('another type deletes the NLB', async () => {
    await serve(serviceManifest('web'));
    const report = await planFile(
      serviceManifest('web', { type: 'ClusterIP', loadBalancerClass: undefined }),
    );
    expect(verdicts(report)).toEqual(['default/web delete']);
  });

  test('of two for one Service the later counts, with a Warning', async () => {
    const report = await planFile(
      serviceManifest('web'),
      serviceManifest('web', {}, { scheme: 'internet-facing' }),
    );
    expect(fields(report).filter(({ name }) => name === 'scheme')).toEqual([
      { name: 'scheme', to: 'internet-facing' },
    ]);
    expect(messages(report.services[0]!.warnings)).toEqual(['It overrides the Service at <stdin>:1.']);
  });
});

describe('what only AWS or Kubernetes would refuse later', () => {
  test('of two manifests with one NLB name, the second', async () => {
    const report = await planFile(...['a', 'b'].map((name) => serviceManifest(name, {}, { name: 'shop' })));
    expect(verdicts(report)).toEqual(['default/a create', 'default/b refuse']);
    expect(headings(report).filter((each) => each === 'create load-balancer')).toHaveLength(1);
  });

  test("a live Service's node port, unless the same files move that Service off it", async () => {
    const on = (name: string, nodePort: number) =>
      serviceManifest(name, { ports: [{ name: 'http', port: 80, nodePort }] });
    await serve(on('a', 30080));
    const { services } = await planFile(on('b', 30080), on('a', 30080));
    expect(services.map(({ errors }) => messages(errors))).toEqual([
      [expect.stringContaining('node port 30080, and default/a has it')],
      [],
    ]);
    expect((await planFile(on('a', 30081), on('b', 30080))).summary.refused).toBe(0);
  });

  test.each([
    ['region', 'arn:aws:acm:eu-west-1:111122223333:certificate/abc'],
    ['account', 'arn:aws:acm:us-east-1:999999999999:certificate/abc'],
  ])('a certificate from another %s', async (part, arn) => {
    const [web] = (await planFile(serviceManifest('web', {}, { 'ssl-cert': arn }))).services;
    expect(web).toMatchObject({
      action: 'refuse',
      changes: [],
      errors: [{ message: expect.stringContaining(`${arn} is in the ${part}`) }],
    });
  });
});
