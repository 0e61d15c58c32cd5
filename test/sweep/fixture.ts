import { toPairs } from '../../shared/aws/pairs.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import type { Settings } from '../../shared/core/settings.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import type { Selection } from '../../shared/orphans/collect.ts';
import { sweepReport, type SweepReport } from '../../shared/commands/sweep/report.ts';
import { sweep } from '../../shared/controller/sweep/sweep.ts';
import { planTeardown, type TeardownOptions } from '../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../shared/commands/teardown/teardown.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { OWNED } from '../../demo/world/other-controllers.ts';
import { World, type WorldOptions } from '../../demo/world/world.ts';

export const AT_ONCE = { includeForeign: true, graceSeconds: 0 };

export function runtimeOf({ runtime }: World, settings: Partial<Settings> = {}) {
  return { ...runtime, settings: { ...runtime.settings, ...settings } };
}

/** Its nodes carry the cluster's tag, as those of EKS and kOps do. */
export function newWorld(options?: WorldOptions) {
  const world = new World(options);
  for (const { id } of world.cloud.instances.all()) world.cloud.instances.update(id, { tags: OWNED });
  return world;
}

/** A world in which berth has served these Services and is no longer running. */
export async function served(names: string[], options: WorldOptions = {}, annotations = {}) {
  const world = await newWorld(options).start();
  for (const name of names) world.cluster.apply(serviceManifest(name, {}, annotations));
  await world.settle();
  await world.stop();
  return world;
}

/** `berth sweep`. */
export async function look(world: World, settings: Partial<Settings> = {}) {
  const runtime = runtimeOf(world, settings);
  return sweepReport(runtime.settings, await world.clock.run(sweepOnce(runtime, world.ctx)));
}

/** `berth sweep --delete`. */
export async function remove(world: World, settings: Partial<Settings> = AT_ONCE, selection?: Selection) {
  const { ctx, clock } = world;
  const runtime = runtimeOf(world, settings);
  const until = clock.now() + 10 * MINUTE;
  const work = sweepOnce(runtime, ctx, () => ({ until }), undefined, selection);
  return sweepReport(runtime.settings, await clock.run(work));
}

type Options = TeardownOptions & Partial<Settings> & { timeout?: number; signal?: AbortSignal };

/** `berth teardown --dry-run`, by default with `--include-foreign`. */
export function plan(
  world: World,
  { includeForeign = true, includeIngress = false, ...options }: Options = {},
) {
  return world.clock.run(
    planTeardown(runtimeOf(world, { includeForeign, includeIngress }), world.ctx, options),
  );
}

/** `berth teardown`. `meanwhile` happens while the person reads the list. */
export async function teardown(world: World, options: Options = {}, meanwhile?: () => unknown) {
  const { timeout = 15 * MINUTE, signal } = options;
  const planned = await plan(world, options);
  if (planned.refusal) throw new Error(planned.refusal);
  meanwhile?.();
  const wait = { until: world.clock.now() + timeout };
  return world.clock.run(tearDown({ ...world.ctx, signal }, planned, wait));
}

/** Acts once, just after the next call of this action. */
export function after(world: World, action: string, act: () => unknown) {
  const stop = world.cloud.intercept(async (call, proceed) => {
    const reply = await proceed();
    if (call.action === action) {
      stop();
      act();
    }
    return reply;
  });
}

export const balancers = ({ cloud }: World) => cloud.loadBalancers.size + cloud.classicLoadBalancers.size;

/** One invocation of the sweep function with no queue, as in sweeper mode. */
export function invoke(world: World, event?: object) {
  const ctx = { ...world.ctx, deadline: world.clock.now() + 592_000 };
  return world.clock.run(sweep(world.runtime, 'test', ctx, event));
}

/** Every load balancer, target group, security group and rule, one sorted line each. */
export function contents({ cloud }: World) {
  return [
    ...cloud.loadBalancers.all().map(({ name }) => `nlb ${name}`),
    ...cloud.classicLoadBalancers.all().map(({ id }) => `classic ${id}`),
    ...cloud.targetGroups.all().map(({ name }) => `target group ${name}`),
    ...cloud.securityGroups
      .all()
      .flatMap(({ name, ingress }) => [
        `group ${name}`,
        ...ingress.map(({ protocol, from, peer }) => `rule ${protocol} ${from} from ${peer} in ${name}`),
      ]),
  ].sort();
}

/** The ids of what carries a tag. */
export function carrying({ cloud }: World, key: string) {
  return [cloud.loadBalancers, cloud.classicLoadBalancers, cloud.targetGroups, cloud.securityGroups]
    .flatMap((table) => table.all() as { id: string; tags: object }[])
    .filter(({ tags }) => key in tags)
    .map(({ id }) => id);
}

export function entryFor({ findings }: SweepReport, name: string) {
  return findings.find(({ service }) => service === `default/${name}`);
}

export function lastMetric({ metrics }: World, name: string) {
  return metrics.findLast((each) => each.name === name)?.value;
}

export function protect({ cloud }: World, LoadBalancerArn: string) {
  const Attributes = toPairs({ 'deletion_protection.enabled': 'true' });
  cloud.elb.ModifyLoadBalancerAttributes({ LoadBalancerArn, Attributes });
}

/** The machines go before their cluster does, and ELB drops them from its target groups. */
export function terminateInstances({ cloud }: World) {
  for (const { id } of cloud.instances.all()) cloud.terminateInstance(id);
}
