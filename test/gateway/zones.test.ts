import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { applyAll } from '../../demo/world/gateways.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { GatewayWorld } from './fixture.ts';
import { backend, gateway, listener, route } from './manifests.ts';

let world: GatewayWorld;
afterEach(() => world.stop());

describe('an edit that takes the NLB out of the zone of both backends', () => {
  const edge = (subnets: string) => gateway([listener(80), listener(81)], { subnets });
  const zones = () => world.cloud.loadBalancers.all()[0]!.mappings.length;
  const addPodIn = async (zone: number, name: string) => {
    world.addPod(name, zone, { nodeName: world.cluster.nodes()[zone]!.metadata.name });
    await world.clock.advance(2 * MINUTE);
  };

  beforeEach(async () => {
    world = await GatewayWorld.open({ nodes: 2 });
    for (const name of ['blue', 'green']) {
      applyAll(world, backend(name));
      await addPodIn(0, name);
    }
    await world.apply(edge('private-a,private-b'), route('a', 80, { blue: 1 }), route('b', 81, { green: 1 }));
  });

  test.each([
    ['has not changed', {}],
    ['is frozen by a bad annotation', { 'healthcheck-interval': 'often' }],
  ])('also waits for a port that %s', async (_, annotations) => {
    const losses = [world.losses(80), world.losses(81)];
    applyAll(world, backend('green', annotations), edge('private-b'));
    await world.clock.advance(MINUTE);
    await addPodIn(1, 'blue');
    expect([zones(), world.ofGateway()['berth/Diagnostics']]).toEqual([2, 'True ZoneInUse']);

    await addPodIn(1, 'green');
    expect([zones(), losses.flat()]).toEqual([1, []]);
  });
});
