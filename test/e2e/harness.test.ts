import { RevokeSecurityGroupIngressCommand } from '@aws-sdk/client-ec2';
import { DeleteListenerCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect, test } from '@jest/globals';
import { LEGACY, startLegacyController } from './harness/controllers.ts';
import { legacyService } from './harness/manifests.ts';
import { assertServes, listenerOf, untilServes } from './harness/traffic.ts';
import { until } from './harness/until.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest();

test(
  "the packet check passes another controller's load balancer, and names each hop that is then broken",
  inWorld(async (world) => {
    expect(await world.leftovers()).toEqual([]);
    const controller = startLegacyController(world);
    await world.cluster.createService(legacyService('web', 'nlb'));
    await untilServes(world, 'web');
    await controller.stop();
    expect(new Set(world.proxy.calls.map(({ caller }) => caller))).toEqual(new Set([LEGACY]));
    expect((await world.leftovers()).join()).toMatch(/load balancer.*node rule.*target group/);

    const [nodes] = await world.aws.securityGroups('group-id', [world.network.nodeGroup]);
    const { GroupId, IpPermissions } = nodes!;
    await world.aws.ec2.send(new RevokeSecurityGroupIngressCommand({ GroupId, IpPermissions }));
    await expect(assertServes(world, 'web')).rejects.toThrow('the nodes refuse TCP');

    await world.addNode();
    await expect(assertServes(world, 'web')).rejects.toThrow('port 80 leads to');

    const { ListenerArn } = await listenerOf(world, 'web');
    await world.aws.elb.send(new DeleteListenerCommand({ ListenerArn }));
    await expect(until('web to serve', () => assertServes(world, 'web'), { seconds: 0 })).rejects.toThrow(
      'Waited 0 s for web to serve. Last seen: nothing listens on 80',
    );
  }),
);
