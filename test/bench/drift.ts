import { groupBy } from 'es-toolkit';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import type { Tagged } from '../../demo/world/aws/records.ts';
import { AWS_PREFIX, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import type { World } from '../../demo/world/world.ts';
import type { Figure } from './figures.ts';
import { assertAllServe, lambdaWorld, serviceNames, worldServing } from './lambda-world.ts';

const SERVICE = 'app-0';

function resourcesOf({ cloud }: World) {
  const owned = ({ tags }: { tags: Record<string, string> }) =>
    tags['berth/service'] === `default/${SERVICE}`;
  return {
    loadBalancer: cloud.loadBalancers.all().find(owned)!,
    listener: cloud.listeners.all().find(owned)!,
    group: cloud.targetGroups.all().find(owned)!,
    firewall: cloud.securityGroups.all().find(owned)!,
  };
}

type Drift = (cloud: World['cloud'], resources: ReturnType<typeof resourcesOf>) => unknown;

/** What somebody at the console might do. No event tells berth of any of it. */
const DRIFTS: Record<string, Drift> = {
  'NLB deleted': ({ elb }, { loadBalancer }) => elb.DeleteLoadBalancer({ LoadBalancerArn: loadBalancer.id }),
  'listener deleted': ({ elb }, { listener }) => elb.DeleteListener({ ListenerArn: listener.id }),
  'health check changed': ({ elb }, { group }) =>
    elb.ModifyTargetGroup({ TargetGroupArn: group.id, HealthCheckIntervalSeconds: 77 }),
  'source range revoked': ({ securityGroups }, { firewall }) =>
    securityGroups.update(firewall.id, { ingress: [] }),
  'node rules revoked': ({ securityGroups, layout }) =>
    securityGroups.update(layout.nodeGroupId, { ingress: [] }),
  'target deregistered': ({ elb }, { group }) =>
    elb.DeregisterTargets({ TargetGroupArn: group.id, Targets: [{ Id: group.targets[0]!.id }] }),
  "listener's port changed": ({ elb }, { listener }) =>
    elb.ModifyListener({ ListenerArn: listener.id, Port: 8000 }),
  'attribute changed': ({ elb }, { group }) =>
    elb.ModifyTargetGroupAttributes({
      TargetGroupArn: group.id,
      Attributes: [{ Key: 'deregistration_delay.timeout_seconds', Value: '1' }],
    }),
};

/** Lets time pass until berth makes such a call. */
async function untilCall({ cloud, clock }: World, wanted: (call: World['cloud']['calls'][0]) => boolean) {
  let read = cloud.calls.length;
  return clock.until(() => cloud.calls.slice(read, (read = cloud.calls.length)).some(wanted), 240 * MINUTE);
}

/** Each drift comes at the worst moment: just after a sweep has read the Service in full. */
export async function timesToNotice(count: number): Promise<Figure[]> {
  const world = await worldServing(count);
  world.cluster.edit(SERVICE, ({ metadata }) => {
    metadata.annotations![`${AWS_PREFIX}target-group-attributes`] = 'deregistration_delay.timeout_seconds=30';
  });
  await world.settle();

  const figures: Figure[] = [];
  for (const [name, cause] of Object.entries(DRIFTS)) {
    const { id } = resourcesOf(world).loadBalancer;
    await untilCall(
      world,
      ({ action, input }) => action === 'DescribeListeners' && input.LoadBalancerArn === id,
    );
    await world.settle();
    cause(world.cloud, resourcesOf(world));
    const ms = await untilCall(world, ({ write }) => write);
    await world.settle();
    assertAllServe(world, [SERVICE]);
    figures.push({ name: `${count} Services: ${name}`, value: ms / MINUTE, unit: 'min' });
  }
  await world.stop();
  return figures;
}

/** While nothing watches, each Service's pod is replaced, or for every tenth only deleted. */
export async function catchUp(count: number): Promise<Figure[]> {
  const world = await lambdaWorld({ settings: { rateLimitPercent: 1e6 } }).start();
  const { cloud, cluster, clock } = world;
  const names = serviceNames(count);
  for (const name of names) {
    launchPod(world, { name, labels: { app: name } });
    cluster.apply(serviceManifest(name, {}, { 'nlb-target-type': 'ip' }));
  }
  await clock.advance(12 * MINUTE);
  assertAllServe(world, names);
  await world.stop();
  const wanted = new Map<string, string[]>();
  for (const [index, name] of names.entries()) {
    cluster.removePod(name);
    wanted.set(
      `default/${name}`,
      index % 10 ? [launchPod(world, { name: `${name}-new`, labels: { app: name } }).address] : [],
    );
  }
  await clock.advance(10 * SECOND);
  world.launch();
  const isRight = ({ id, tags }: Tagged) =>
    cloud.targetsOf(id).join() === wanted.get(tags['berth/service']!)!.join();
  let seconds = 0;
  for (; seconds < 1000 && !cloud.targetGroups.all().every(isRight); seconds++) await clock.advance(SECOND);
  await world.stop();
  return [
    {
      name: `${count} Services: pods that changed between two runs of watch`,
      value: seconds,
      unit: 's',
      atMost: 15,
    },
  ];
}

/** The checks begin to fail at the worst moment: just after the patrol has read the target group. */
export async function timeToSeeAnOutage(count: number, atMost: number): Promise<Figure[]> {
  const world = await worldServing(count - 1);
  const { cloud, cluster, clock } = world;
  const { address } = launchPod(world, { name: 'pod', labels: { app: 'web' } });
  cluster.apply(serviceManifest('web', {}, { 'nlb-target-type': 'ip' }));
  await clock.advance(6 * MINUTE);
  cloud.throttling = true;
  const { id } = cloud.targetGroups.find(({ targetType }) => targetType === 'ip')!;
  await untilCall(
    world,
    ({ action, input }) => action === 'DescribeTargetHealth' && input.TargetGroupArn === id,
  );
  await clock.advance(SECOND);
  cloud.health.set(address, 'unhealthy');
  const ms = await clock.until(() => cluster.condition('web').status === 'False', 60 * MINUTE);
  await world.stop();
  return [
    { name: `${count} Services: ready pods all fail the check`, value: ms / SECOND, unit: 's', atMost },
  ];
}

/** berth sees a change at its next reading. So the longest time between two readings is the longest wait. */
export async function longestUnread(count: number): Promise<Figure[]> {
  const world = await worldServing(count);
  const { cloud, clock } = world;
  cloud.throttling = true;
  const [first, start] = [cloud.calls.length, clock.now()];
  await clock.advance(185 * MINUTE);
  await world.stop();
  const longest = (action: string, field: string, ids: string[]) => {
    const reads = groupBy(
      cloud.calls.slice(first).filter((each) => each.action === action),
      ({ input }) => input[field],
    );
    const gaps = ids.flatMap((id) => {
      const times = [start, ...(reads[id] ?? []).map(({ time }) => time), clock.now()];
      return times.slice(1).map((time, index) => time - times[index]!);
    });
    return gaps.reduce((most, each) => Math.max(most, each)) / MINUTE;
  };
  const [groups, balancers] = [cloud.targetGroups, cloud.loadBalancers].map((table) =>
    table.all().map(({ id }) => id),
  );
  const label = `${count.toLocaleString('en-US')} Services: longest time without a reading of`;
  return [
    {
      name: `${label} health`,
      value: longest('DescribeTargetHealth', 'TargetGroupArn', groups!),
      unit: 'min',
      atMost: 45,
    },
    {
      name: `${label} everything`,
      value: longest('DescribeListeners', 'LoadBalancerArn', balancers!),
      unit: 'min',
      atMost: 180,
    },
  ];
}

export async function driftFigures(): Promise<Figure[]> {
  return [
    ...(await timeToSeeAnOutage(50, 60)),
    ...(await timeToSeeAnOutage(200, 5 * 60)),
    ...(await longestUnread(2000)),
    ...(await timesToNotice(20)),
    ...(await timesToNotice(200)),
    ...(await catchUp(200)),
  ];
}
