// What a busy berth costs everybody else.

import { RegisterTargetsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { trace } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { byAction, type Figure } from './figures.ts';

type Calls = World['cloud']['calls'];

const countThrottled = (calls: Calls) =>
  calls.filter(({ error }) => /Throttling|RequestLimitExceeded/.test(error ?? '')).length;

export const throttledPercent = (calls: Calls) => (100 * countThrottled(calls)) / calls.length;

export function spending(calls: Calls): Pick<Figure, 'note' | 'detail'> {
  return { note: `${calls.length} calls, ${countThrottled(calls)} throttled`, detail: byAction(calls) };
}

/** Narrows a Service's source ranges to the range number `round`, and resolves to the seconds until that is in force. */
export async function closeToAStranger(world: World, name: string, round = 0): Promise<number> {
  const { cluster, clock } = world;
  const start = clock.now();
  cluster.edit(name, ({ spec }) => (spec.loadBalancerSourceRanges = [`198.51.${round + 1}.0/24`]));
  while (trace(world, name, { from: `198.51.${round}.1` }).ok) await clock.sleep(SECOND / 4);
  return (clock.now() - start) / SECOND;
}

/** Another program in the account registers a target every two seconds. Stopping it tells how often it was throttled. */
export function startNeighbour({ cloud, clock }: World): () => number {
  const { elb } = cloud.clients('neighbour');
  const { TargetGroupArn } = cloud.elb.CreateTargetGroup({
    Name: 'theirs',
    VpcId: cloud.layout.vpcId,
    Protocol: 'TCP',
    Port: 80,
  }).TargetGroups[0]!;
  const command = new RegisterTargetsCommand({ TargetGroupArn, Targets: [{ Id: cloud.addInstance().id }] });
  let [running, throttled] = [true, 0];
  const again = () => {
    elb.send(command).catch(() => throttled++);
    if (running) clock.after(2 * SECOND, again);
  };
  again();
  return () => ((running = false), throttled);
}
