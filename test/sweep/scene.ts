import { toPairs } from '../../shared/aws/pairs.ts';
import { MINUTE } from '../../shared/clock.ts';
import type { Settings } from '../../shared/model/settings.ts';
import { clean } from '../../shared/sweep/clean.ts';
import { reportOf, type Report } from '../../shared/sweep/report.ts';
import { survey } from '../../shared/sweep/survey.ts';
import { sweep } from '../../shared/sweep/sweep.ts';
import { serviceManifest } from '../fake/fixtures.ts';
import { World, type WorldOptions } from '../fake/world.ts';
import { OWNED } from './peers.ts';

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
  return reportOf(runtime.settings, await world.clock.run(survey(runtime, world.budget)));
}

/** `berth sweep --delete`. */
export async function remove(world: World, settings: Partial<Settings> = AT_ONCE) {
  const { budget, clock } = world;
  const runtime = runtimeOf(world, settings);
  const until = clock.now() + 10 * MINUTE;
  const work = survey(runtime, budget).then((first) => clean(runtime, budget, first, { until }));
  return reportOf(runtime.settings, await clock.run(work));
}

/** One invocation of the sweep function with no queue, as in sweeper mode. */
export function invoke(world: World, event?: object) {
  const budget = { ...world.budget, deadline: world.clock.now() + 592_000 };
  return world.clock.run(sweep(world.runtime, 'test', budget, event));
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

export function entryFor({ findings }: Report, name: string) {
  return findings.find(({ service }) => service === `default/${name}`);
}

export function lastMetric({ metrics }: World, name: string) {
  return metrics.findLast((each) => each.name === name)?.value;
}

export function protect({ cloud }: World, LoadBalancerArn: string) {
  const Attributes = toPairs({ 'deletion_protection.enabled': 'true' });
  cloud.elb.ModifyLoadBalancerAttributes({ LoadBalancerArn, Attributes });
}
